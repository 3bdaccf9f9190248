# frozen_string_literal: true

# Preloaded for the peers that run with event hooks attached.
require_relative "../libraries"
require "instruments"

Instruments.attach_hooks
at_exit { abort "the event hooks were never called" if Instruments.hook_counts.any?(&:zero?) }
