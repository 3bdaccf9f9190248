# frozen_string_literal: true

# Mail composing a multipart message with an attachment, encoding it and parsing it back. One step is one message.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "mail"

def compose(index, text, attachment)
  mail = Mail.new(from: "Shop <shop@example.com>", to: Array.new(3) { |i| "Reader #{i} <r#{index + i}@example.com>" },
                  subject: "Café order #{index}", message_id: "<#{index}@example.com>", date: Time.utc(2020))
  mail.text_part = text
  mail.html_part = "<p>#{text}</p>"
  mail.add_file(filename: "invoice.pdf", content: attachment)
  mail.encoded
end

attachment = Random.new(1).bytes(6000)

figures = Program.measure(700, warmup: 30) do |index|
  text = Words.sentence(index, 200)
  mail = Mail.read_from_string(compose(index, text, attachment))
  Program.check("headers", [mail.subject, mail.to.last], ["Café order #{index}", "r#{index + 2}@example.com"])
  Program.check("text", mail.text_part.decoded, text)
  Program.check("attachment", mail.attachments.first.decoded == attachment)
  mail.html_part.decoded.sum
end
Program.report(figures)
