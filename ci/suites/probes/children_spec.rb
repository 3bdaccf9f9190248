# frozen_string_literal: true

require "mspec"

describe "The collector under test" do
  it("is in the runner") { instance_eval(CollectorQuestion::CODE).should eql(CollectorQuestion::ANSWER) }
  it("is in ruby_exe") { ruby_exe(CollectorQuestion::PROGRAM).should eql(CollectorQuestion::ANSWER) }
end
