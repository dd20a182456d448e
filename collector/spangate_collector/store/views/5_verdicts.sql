-- Each judge's sample as it stands. A rate must weigh each row by 1 / probability, and count those with no `passed`.
CREATE OR REPLACE VIEW sampled_runs AS
SELECT * FROM verdicts FINAL WHERE state != 'withdrawn';
