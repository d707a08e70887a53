"""`python -m marklearn.service.worker`: Prefect's process worker, for the folder's pool.

Unlike `prefect worker start`, it looks nothing up on the internet.
"""

import asyncio

from prefect.workers.process import ProcessWorker

from marklearn.service.manifest import POOL

if __name__ == "__main__":
    asyncio.run(ProcessWorker(POOL, name=POOL, create_pool_if_not_found=False).start())
