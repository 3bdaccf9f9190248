-- The back office's tables and rows. books.rb has the same formulas, to check answers by.
CREATE TABLE buyers (
  id bigint PRIMARY KEY, name text, email text, city text, created_at timestamp, updated_at timestamp
);
CREATE TABLE articles (
  id bigint PRIMARY KEY, sku text, title text, description text, created_at timestamp, updated_at timestamp
);
CREATE TABLE orders (
  id bigint PRIMARY KEY, buyer_id bigint, number text, status text, address text, note text,
  created_at timestamp, updated_at timestamp
);
CREATE TABLE items (
  id bigint PRIMARY KEY, order_id bigint, article_id bigint, quantity integer, cents integer,
  created_at timestamp, updated_at timestamp
);

INSERT INTO buyers
SELECT n, 'Buyer ' || n, 'buyer' || n || '@example.com', 'City ' || n % 90, '2024-01-01', '2024-01-02'
FROM generate_series(0, 999) n;

INSERT INTO articles
SELECT n, 'SKU-' || n, 'Article ' || n, repeat(md5(n::text) || ' ', 6), '2024-01-01', '2024-01-02'
FROM generate_series(0, 499) n;

INSERT INTO orders
SELECT n, n * 7 % 1000, 'R' || 100000 + n, (ARRAY['paid', 'packed', 'shipped'])[1 + n % 3], n || ' Harbour Street',
       repeat(md5(n::text) || ' ', 3), timestamp '2024-02-01' + n * interval '1 minute', '2024-03-01'
FROM generate_series(0, 4999) n;

INSERT INTO items
SELECT n, n / 4, n * 13 % 500, 1 + n % 3, 100 + n * 37 % 9000, '2024-02-01', '2024-03-01'
FROM generate_series(0, 19999) n;

CREATE INDEX ON items (order_id);
ANALYZE;
