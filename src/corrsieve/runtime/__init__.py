"""What any job needs from the process it runs in: threads, memory and a progress bar."""

import time

IMPORTED_AT = time.time()
