"""Traces and summaries as CSV or text."""

from functools import partial

from formats import summary_texts
from formats.recording import write
from formats.test_acc_time import LOG
from formats.test_nsys_csv import REPORTS as NSYS_TRACES
from formats.test_nvprof import HEADER as NVPROF_CSV_HEADER
from formats.test_nvprof_text import HEADER as NVPROF_TEXT_HEADER
from formats.test_rocprof import HOST, KERNELS, V1
from inputs.launches import PROCESS, THREAD, launches

CSV_SHARE, TEXT_SHARE, SUMMARY_SHARE = 20, 100, 500


def _nsys_traces(folder, events):
    work = list(launches(events // CSV_SHARE))
    header = f"{NSYS_TRACES['cuda_gpu_trace'][0]},StcSMem (MB),DymSMem (MB)"
    ops = (f"{k.start},{k.duration},{k.id},4,,,,GPU (0),1,7,{k.name},0.000,0.049" for k in work)
    calls = (
        f"{k.call_start},3000,cudaLaunchKernel,0,{k.id},{PROCESS},{THREAD},0,main" for k in work
    )
    write(folder / "run_cuda_gpu_trace.csv", header, *ops)
    write(folder / "run_cuda_api_trace.csv", NSYS_TRACES["cuda_api_trace"][0], *calls)
    return folder


def _nvprof_csv(folder, events):
    lines = [NVPROF_CSV_HEADER, "us,us,KB,,,,"]
    for k in launches(events // CSV_SHARE):
        lines.append(f'{k.call_start / 1000},3.0,,,,,"cudaLaunchKernel ({k.name} [{k.id}])"')
        lines.append(f'{k.start / 1000},{k.duration / 1000},,"K80 (0)","1","7","{k.name} [{k.id}]"')
    return write(folder / "trace.csv", *lines)


def _nvprof_text(folder, events):
    middle = "(64 2 1)  (128 1 1)  16  0B  0B  -  -  -  -  Tesla K80 (0)  1  7"
    rows = (
        f"{k.start / 1e6:.3f}ms  {k.duration / 1000:.4f}us  {middle}  {k.name} [{k.id}]"
        for k in launches(events // TEXT_SHARE)
    )
    return write(folder / "trace.txt", NVPROF_TEXT_HEADER, *rows)


def _rocprof_csv(folder, events):
    rows = (
        f"{k.id},{k.name},2,1,{PROCESS},1024,256,{k.start},{k.end}"
        for k in launches(events // CSV_SHARE)
    )
    return write(folder / "results.csv", V1, *rows)


def _rocprofv3_csv(folder, events):
    work = list(launches(events // CSV_SHARE))
    ops = (f"1,{THREAD},{k.name},{k.id},{k.start},{k.end}" for k in work)
    calls = (
        f"HIP_RUNTIME_API,hipLaunchKernel,{PROCESS},{THREAD},{k.id},{k.call_start},{k.call_end}"
        for k in work
    )
    write(folder / "1_kernel_trace.csv", KERNELS, *ops)
    write(folder / "1_hip_api_trace.csv", HOST, *calls)
    return folder


def _nsys_summary(folder, events, form):
    kernels = {f"kernel_{k.id}()": [k.duration] for k in launches(events // SUMMARY_SHARE)}
    return summary_texts.saved(folder, summary_texts.stats_log(kernels, form=form))


def _nvprof_summary(folder, events):
    lines = summary_texts.NVPROF.splitlines()
    rows = [
        f"{'':20}0.01%  2.0000us         1  2.0000us  2.0000us  2.0000us  kernel_{number}(void)"
        for number in range(events // SUMMARY_SHARE)
    ]
    return write(folder / "summary.txt", *lines[:5], *rows, *lines[5:])


def _timing_log(folder, events):
    logs = (LOG.replace("relax", f"relax{number}") for number in range(events // SUMMARY_SHARE))
    return write(folder / "log.txt", *logs)


WRITERS = {
    "nsys-csv": _nsys_traces,
    "nvprof-csv": _nvprof_csv,
    "nvprof-text": _nvprof_text,
    "rocprof-csv": _rocprof_csv,
    "rocprofv3-csv": _rocprofv3_csv,
    "nsys-summary": partial(_nsys_summary, form=summary_texts.console),
    "nsys-summary-csv": partial(_nsys_summary, form=summary_texts.delimited),
    "nvprof-summary": _nvprof_summary,
    "acc-time": _timing_log,
}
