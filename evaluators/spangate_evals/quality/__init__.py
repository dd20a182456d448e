"""Quality on live traffic: labels, licences and outcomes, from inside the collector's process.

Only this much is imported as the collector starts. The statistics are imported when they are first needed.
"""

from spangate_evals.quality.publisher import Publisher
from spangate_evals.quality.setup import OutcomeSettings, Quality

__all__ = ["OutcomeSettings", "Publisher", "Quality"]
