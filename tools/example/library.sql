-- A lending library: fill it, query it, change it.
CREATE TABLE book(id INTEGER PRIMARY KEY, title TEXT, shelf TEXT, pages INT);
CREATE TABLE loan(id INTEGER PRIMARY KEY, book INT, reader INT, day INT, kept INT);
CREATE TABLE fine(reader INT PRIMARY KEY, cents INT);
CREATE INDEX loan_by_book ON loan(book, day);
CREATE TRIGGER late AFTER INSERT ON loan WHEN new.kept > 28 BEGIN
    INSERT INTO fine VALUES (new.reader, 20 * (new.kept - 28))
    ON CONFLICT DO UPDATE SET cents = cents + excluded.cents;
END;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
INSERT INTO book SELECT i, printf('Volume %x', i * 7919), char(65 + i % 13), 80 + i * 37 % 600 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
INSERT INTO loan SELECT i, 1 + i * i % 293, i * 31 % 97, i * 17 % 365, i * 13 % 41 FROM n;

SELECT shelf, count(*), avg(kept), max(pages) FROM loan JOIN book ON book.id = book GROUP BY shelf;
SELECT title FROM book WHERE title LIKE '%a%' AND id NOT IN (SELECT book FROM loan) ORDER BY 1;
SELECT reader, rank() OVER (ORDER BY cents DESC), sum(cents) OVER (ORDER BY reader) FROM fine;
SELECT strftime('%m', '2020-01-01', day || ' days') AS month, count(DISTINCT reader)
FROM loan GROUP BY month;
SELECT upper(title), (SELECT group_concat(day) FROM loan WHERE book = book.id) FROM book LIMIT 100;
UPDATE loan SET day = day + 7 WHERE reader IN (SELECT reader FROM fine WHERE cents > 500);
DELETE FROM loan WHERE kept < 10;
SELECT json_group_array(json_object('book', book, 'day', day)) FROM loan WHERE reader < 20;
