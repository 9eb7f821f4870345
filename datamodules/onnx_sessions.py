"""Opening a graph in ONNX Runtime, on a CPU and without its telemetry."""

import os
from pathlib import Path
from typing import Any

from datamodules.cores import usable_threads

SILENT = 4  # errors still raise


def open_session(graph: Path | bytes, threads: int | None = None) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library starts; the call below comes too late
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads or usable_threads(), SILENT
    # Threads that spin between batches would take the cores from the face detector.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Version 1's int8 weights can overflow without VNNI. This gives them a slower kernel where they need it.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
