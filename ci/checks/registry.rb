# frozen_string_literal: true

# Stands in for the prometheus-client gem, which Debian does not package, while types.rb calls the exporter.
class Registry
  def counter(*, **) = self
  def gauge(*, **) = self
  def get(*) = self
  def increment(**) = nil
  def set(*) = nil
end

$LOADED_FEATURES << "prometheus/client.rb"
