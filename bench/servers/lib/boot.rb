# frozen_string_literal: true

require_relative "services"

# Boots the back office on a database of its own. A `size` below 1 also shrinks its code; a larger one only
# lengthens the run.
Services.postgres
require_relative "../../app/back_office"
LargeCode.load_classes([Program.scaled(LargeCode::CLASSES), LargeCode::CLASSES].min)
Services.await("postgres") { PG::Connection.ping(ENV.fetch("DATABASE_URL").sub(/&pool=\d+/, "")) == PG::PQPING_OK }
