# frozen_string_literal: true

require_relative "tools"

# The exporter, through the prometheus-client gem. Debian does not package it, so PROMETHEUS_CLIENT names its lib/.
class PrometheusTest < TallyTest
  include Tools

  def start
    skip "set PROMETHEUS_CLIENT to the lib/ of the prometheus-client gem" unless ENV["PROMETHEUS_CLIENT"]
    $LOAD_PATH << ENV.fetch("PROMETHEUS_CLIENT")
    use "tally/prometheus", "prometheus/client/formats/text", "prometheus/client/data_stores/direct_file_store"
    Prometheus::Client.config.data_store = Prometheus::Client::DataStores::DirectFileStore.new(dir: "metrics")
    Tally::Prometheus.start(interval: 3600)
  end

  def scrape = Prometheus::Client::Formats::Text.marshal(Prometheus::Client.registry)
  def value(text, series) = Float(text[/^#{Regexp.escape(series)} (\S+)$/, 1])

  portable "promtool accepts the metrics" do
    start.tap { GC.start }.update
    promtool = "#{Libraries::ROOT}/pure/promtool/usr/bin/promtool"
    assert_includes scrape, "tally_gc_cpu_seconds_total{collector="
    assert_empty run_command(promtool, "check", "metrics", stdin_data: scrape)
  end

  scenario "forked workers add their own collections, and not their parent's again" do
    exporter = start
    GC.disable
    5.times { GC.start }
    [3, 4].each { |count| Process.wait(fork { exit!(count.times { GC.start } && exporter.finish.nil?) }) }
    exporter.update
    text = scrape
    assert_equal GC.stat(:major_gc_count) + 7, value(text, 'tally_collections_total{collector="tally",kind="major"}')
    pauses = GC::Tally.pauses[:kinds][:full][:count] + 7
    assert_equal pauses, value(text, 'tally_pause_seconds_count{kind="full"}')
    assert_equal pauses, value(text, 'tally_pause_seconds_bucket{kind="full",le="+Inf"}')
  end
end
