# frozen_string_literal: true

# Lists, shows and revises products, as HTML or JSON.
class ProductsController < ActionController::Base
  PAGE = 10
  BATCH = 40

  layout "application"
  skip_forgery_protection

  def index
    @products = Product.page(params[:from].to_i, PAGE)
    respond_to do |format|
      format.html
      format.json { render json: @products.first(3) }
    end
  end

  def show
    @product = Product.find(params[:id].to_i)
    respond_to do |format|
      format.html
      format.json { render json: @product }
    end
  end

  # Replaces a run of rows, as refreshing a cache does.
  def update
    render json: Product.page(params[:id].to_i, BATCH).map(&:revise).first
  end
end
