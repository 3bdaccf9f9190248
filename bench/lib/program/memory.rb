# frozen_string_literal: true

module Program
  # This process's memory as the kernel counts it, in units of 2**20 bytes.
  module Memory
    class << self
      def rss = field("status", "VmRSS")
      def peak = field("status", "VmHWM")
      def pss = field("smaps_rollup", "Pss")
      def private_dirty = field("smaps_rollup", "Private_Dirty")
      def page_faults = Integer(File.read("/proc/self/stat").rpartition(")").last.split[7])

      # Process.warmup collects, compacts and returns what is free, malloc's included.
      def footprint
        Process.warmup
        rss
      end

      private

      def field(file, name) = Integer(File.read("/proc/self/#{file}")[/^#{name}:\s+(\d+) kB/, 1]) / 1024.0
    end
  end
end
