# frozen_string_literal: true

require "open3"
require_relative "system"

module Driver
  # SVG plots by gnuplot. `panels` maps each panel's title to {line's title => [[x, y], ...]}.
  module Plot
    class << self
      def latency(path, panels)
        draw(path, panels, <<~GNUPLOT)
          set logscale y
          set ylabel "step, ms"
          set xtics ("p50" 0.301, "p90" 1, "p99" 2, "p99.9" 3, "p99.99" 4, "p99.999" 5)
        GNUPLOT
      end

      def rss(path, panels) = draw(path, panels, %(set xlabel "seconds"\nset ylabel "RSS, MB"\nset yrange [0:*]))

      private

      def draw(path, panels, axes)
        System.need_packages("gnuplot-nox")
        columns = panels.size == 4 ? 2 : [panels.size, 3].min
        rows = panels.size.fdiv(columns).ceil
        svg, status = Open3.capture2("gnuplot", stdin_data: <<~GNUPLOT)
          set terminal svg size #{columns * 440},#{rows * 300} font "sans-serif,11" background "white" noenhanced
          set multiplot layout #{rows},#{columns}
          set grid
          set key below
          #{axes}
          #{panels.map { |title, lines| panel(title, lines) }.join}
          unset multiplot
        GNUPLOT
        status.success? ? File.write(path, svg) : raise(Refusal, "gnuplot could not draw #{path}")
      end

      def panel(title, lines)
        plots = lines.keys.map { |name| "'-' with lines linewidth 2 title #{quote(name)}" }
        data = lines.values.map { |points| "#{points.map { |point| point.join(" ") }.join("\n")}\ne\n" }
        "set title #{quote(title)}\nplot #{plots.join(", ")}\n#{data.join}"
      end

      # gnuplot substitutes nothing between single quotes.
      def quote(text) = "'#{text.gsub("'", "''").tr("\n", " ")}'"
    end
  end
end
