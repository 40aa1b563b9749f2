"""What a server takes. docs/serving.md states these."""

MAX_CHARACTERS = 50_000  # of a story and its candidates or bank, together
MAX_BANK = 1_000  # morals sent with a request
MAX_TAGS = 100
MAX_BODY_BYTES = 1_000_000  # room for MAX_CHARACTERS, even if JSON escapes each in twelve bytes
MAX_FILE_BYTES = 5_000_000
MAX_FILE_ROWS = 1_000
MAX_REQUESTS = 32  # waiting or at work; fewer than the server's 40 threads, so that one is free to refuse the next

MAX_UPLOAD_BYTES = MAX_FILE_BYTES + 10_000  # with room for the form around the file
# Gradio refuses in English only. Up to this size, the page says why in its own words.
MAX_PAGE_BODY_BYTES = 4 * MAX_BODY_BYTES

# Uploads and their results. Past any of these, the oldest go.
MAX_KEPT_SECONDS = 3600
MAX_KEPT_BYTES = 500_000_000
MAX_KEPT_FILES = 1_000

MAX_FINISHING_SECONDS = 3  # for the request that is at work when the server is told to stop
