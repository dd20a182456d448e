"""Span attribute names: the OpenTelemetry GenAI conventions, and `spangate.*` for what they lack.

The constants in opentelemetry-semantic-conventions are deprecated and behind the specification, so these are our own.
"""

SERVICE = "service.name"
RELEASE = "service.version"
INSTANCE = "service.instance.id"
DROPPED_SPANS = "spangate.dropped_spans"

OPERATION = "gen_ai.operation.name"
ERROR_TYPE = "error.type"
ERROR_MODULE = "spangate.error.module"
"""On a tool's span, the module of its error's class. Many libraries have an `HTTPError`."""
FUNCTION = "code.function.name"
FINISH = "spangate.finish"
CONTENT_STATE = "spangate.content"
SOURCE = "spangate.source"

SESSION = "gen_ai.conversation.id"
USER = "user.id"
VARIANT = "spangate.variant"
TAGS = "spangate.tags"
EXPERIMENT = "spangate.experiment."
"""With an experiment's name. JSON: that name, the variant, a hash of the unit, the weights and a hash of the salt."""

AGENT_NAME = "gen_ai.agent.name"
AGENT_ARGUMENTS = "spangate.agent.arguments"
AGENT_RESULT = "spangate.agent.result"
AGENT_DEFAULTS = "spangate.agent.defaults"
"""The arguments that the caller did not give."""

TOOL_NAME = "gen_ai.tool.name"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
READ_ONLY = "spangate.tool.read_only"
RESULT_BYTES = "spangate.result.bytes"
RESULT_TYPE = "spangate.result.type"
"""`module:Class` of a result that is not of JSON's own types, in brackets for a list of them."""

DATA_SOURCE = "gen_ai.data_source.id"
QUERY = "gen_ai.retrieval.query.text"
DOCUMENTS = "gen_ai.retrieval.documents"
RETRIEVAL_ARGUMENTS = "spangate.retrieval.arguments"
RETRIEVAL_RESULT = "spangate.retrieval.result"

PROVIDER = "gen_ai.provider.name"
SERVER = "server.address"
API = "spangate.api"
REQUEST_MODEL = "gen_ai.request.model"
MAX_TOKENS = "gen_ai.request.max_tokens"
TEMPERATURE = "gen_ai.request.temperature"
STREAM = "gen_ai.request.stream"
RETRIES = "spangate.request.retries"
REQUEST = "spangate.request"
SYSTEM = "gen_ai.system_instructions"
TOOLS = "gen_ai.tool.definitions"
INPUT = "gen_ai.input.messages"
OUTPUT = "gen_ai.output.messages"

RESPONSE_MODEL = "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
STOP_REASONS = "gen_ai.response.finish_reasons"
FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
TOOL_CALLS = "spangate.response.tool_calls"
REFUSAL_CATEGORY = "spangate.response.refusal_category"
RESULT_ID = "spangate.result.id"
RESULT_CREATED = "spangate.result.created"

EVALUATION = "gen_ai.evaluation.result"
SCORE_NAME = "gen_ai.evaluation.name"
SCORE_VALUE = "gen_ai.evaluation.score.value"
SCORE_LABEL = "gen_ai.evaluation.score.label"
EXPLANATION = "gen_ai.evaluation.explanation"

PROMPT_STAMP = "spangate.stamp.prompt"
TOOLS_STAMP = "spangate.stamp.tools"
INDEX_STAMP = "spangate.stamp.index"

PREFIX_HASHES = "spangate.prefix.hashes"
PREFIX_LAYOUT = "spangate.prefix.layout"
PREFIX_HEADS = "spangate.prefix.heads"
PREFIX_PARAMETERS = "spangate.prefix.parameters"
CACHE_MARKERS = "spangate.cache.markers"
CACHE_MISS_REASON = "spangate.cache.miss_reason"

TIER = "spangate.usage.tier"
SPEED = "spangate.usage.speed"
GEOGRAPHY = "spangate.usage.geography"
ITERATIONS = "spangate.usage.iterations"
RAW_USAGE = "spangate.usage.raw"
UNPRICED_REASON = "spangate.usage.unpriced_reason"
REPORTED_COST = "spangate.usage.cost_usd"

USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "cache_write_1h_tokens": "spangate.usage.cache_write_1h_tokens",
    "cache_write_12h_tokens": "spangate.usage.cache_write_12h_tokens",
    "input_audio_tokens": "spangate.usage.input_audio_tokens",
    "output_audio_tokens": "spangate.usage.output_audio_tokens",
    "generated_images": "spangate.usage.generated_images",
    "web_searches": "spangate.usage.web_searches",
    "file_searches": "spangate.usage.file_searches",
}
"""Each count of a call's usage, and its attribute. Counts nest: input includes the cache, output the reasoning."""
