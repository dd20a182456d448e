"""New cases: from production traces, and as variations of other cases."""
