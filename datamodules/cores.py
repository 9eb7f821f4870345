"""The CPU cores that this process may use."""

import os
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """Counts a scheduler's allocation, not the whole node, where the system says what it is."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_threads() -> int:
    """OMP_NUM_THREADS binds every runtime, as it does PyTorch."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else usable_cores()


def cores_per_rank(ranks: int) -> int:
    """Of a node's `ranks` processes. srun may have bound this one to its share already."""
    cores = usable_cores()
    if not started_by_srun():
        return max(1, cores // ranks)
    of_node = int(os.environ.get("SLURM_CPUS_ON_NODE", cores * ranks))
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", max(1, of_node // ranks))))


def started_by_srun() -> bool:
    """Whether srun started one process per device. Elsewhere in a job, Lightning or torchrun starts them."""
    job = os.environ
    if int(job.get("SLURM_NTASKS", 1)) == 1 or "SLURM_STEP_ID" not in job or "TORCHELASTIC_RUN_ID" in job:
        return False
    # What is typed into `srun --pty bash` has the variables of task 0, but no other task runs it.
    if "SLURM_TASK_PID" in job:
        return "SLURM_PTY_PORT" not in job or job["SLURM_TASK_PID"] == str(os.getpid())
    return "SLURM_PTY_PORT" not in job and job.get("SLURM_JOB_NAME") not in ("bash", "interactive")


@cache
def cpu_has_bfloat16() -> bool:
    """Natively. Torch is not asked, since running an exported model must not need it."""
    features = Path("/proc/cpuinfo")
    return features.exists() and "avx512_bf16" in features.read_text()
