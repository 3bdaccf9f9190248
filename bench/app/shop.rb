# frozen_string_literal: true

# The app with its rows in memory.
require_relative "application"

Rails.application.initialize!
Rails.application.routes.draw do
  root "products#index"
  resources :products, only: %i[index show update]
end

require_relative "product"
require_relative "products_controller"
