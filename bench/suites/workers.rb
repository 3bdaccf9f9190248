# frozen_string_literal: true

require "tmpdir"
require_relative "../lib/driver/suite"

module Driver
  # How much of a warmed parent its forked workers go on sharing.
  class Fork < Suite
    named "fork", "four forked Rails workers, by proportional set size and private dirty memory"

    JOB = Job.of("programs/workers.rb", libraries: true)

    private

    def measure = compare({ "workers" => JOB }, peers("default", "tally"), runs: 1)

    def present
      report.medians({ "PSS of all four, MB" => :pss_mb, "Private dirty, MB" => :dirty_mb,
                       "Requests a second" => :requests_per_s })
      report.at_most("private dirty memory", results.ratio("workers", :dirty_mb), 0.7)
    end
  end

  # The same workers in a cgroup made of fixture files. The neighbour takes whatever they free, so its use is fixed.
  class Neighbour < Suite
    named "neighbour", "those workers while another program fills their (simulated) cgroup"

    LIMIT = 2**30
    USE = { "alone" => 0.4, "crowded" => 0.98 }.freeze

    private

    def measure
      Dir.mktmpdir("tally-bench") do |root|
        rounds(3).times do |round|
          (round.odd? ? USE.to_a.reverse : USE).each do |label, share|
            write_cgroup(root, (LIMIT * share).round)
            tally = peer("tally", "TALLY_CGROUP_ROOT" => root, "TALLY_MEMORY_LIMIT" => nil)
            keep("workers", tally, execute(Fork::JOB.with_arguments(requests: 2000), tally), label:)
          end
        end
      end
    end

    def write_cgroup(root, used)
      { "proc/self/cgroup" => "0::/app", "proc/self/mountinfo" => "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
        "sys/fs/cgroup/app/memory.max" => LIMIT, "sys/fs/cgroup/app/memory.current" => used,
        "sys/fs/cgroup/app/memory.stat" => "anon #{used}\nfile 0\nshmem 0\nactive_file 0\ninactive_file 0" }
        .each do |name, text|
          FileUtils.mkdir_p(File.dirname(path = File.join(root, name)))
          File.write(path, "#{text}\n")
        end
    end

    def present
      report.medians({ "Requests a second" => :requests_per_s, "GC s" => :gc_s, "Time limited, s" => :limited_s,
                       "PSS of all four, MB" => :pss_mb })
      noticed = results.median("workers", "crowded", :limited_s)&.positive?
      report.paragraph("The workers never felt the limit, so their throughput shows nothing.") unless noticed
      report.at_least("throughput, crowded over alone",
                      (results.ratio("workers", :requests_per_s, "crowded", "alone") if noticed), 0.9)
    end
  end
end
