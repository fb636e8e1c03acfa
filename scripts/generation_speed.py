"""Time generation under `simple-evals` against lm-evaluation-harness, and compare the text.

The two take turns, and each measurement has a fresh process. Time is that inside each tool's model
interface, without loading. The peer is given the same conversations. It runs at each batch size in
the first round, and then at its best.
"""

import argparse
import tempfile
from statistics import median

import harness_peer
from eval_speed import SUBJECTS, Stopwatch, add_timing_arguments, in_new_process, spread

import mmmlu
from mmmlu.models.local.model import LocalModel


def run_ours(arguments):
    """The seconds taken, the conversations that were sent, and their replies."""
    model = mmmlu.ModelSpec(arguments.model, dtype=arguments.dtype, device=arguments.device)
    modifiers = mmmlu.Modifiers(max_tokens=arguments.max_tokens)
    with tempfile.TemporaryDirectory() as workspace:
        source, subjects = arguments.data / "mmlu", arguments.subjects
        exam = mmmlu.open_exam(workspace, source=source, subjects=subjects, limit=arguments.limit)
        with Stopwatch(LocalModel, "generate", arguments) as watch:
            mmmlu.evaluate(exam, "en", model=model, protocol="simple-evals", modifiers=modifiers)
    requests = [request for _, chunk in watch.calls for request in chunk]
    replies = [reply for chunk in watch.results for reply in chunk]
    return watch.seconds, [request.prompt.messages for request in requests], replies


def run_peer(arguments, batch_size, messages):
    peer = harness_peer.load_peer(arguments.model, batch_size, arguments.dtype, arguments.device)
    with Stopwatch(peer, "generate_until", arguments) as watch:
        texts = harness_peer.peer_replies(peer, messages, arguments.max_tokens)
    return watch.seconds, texts


def compare(arguments):
    sizes, ours, peer = arguments.batch_sizes, [], []
    for _ in range(arguments.rounds):
        seconds, messages, replies = in_new_process(run_ours, arguments)
        tried = {size: in_new_process(run_peer, arguments, size, messages) for size in sizes}
        times = ", ".join(f"{taken:.1f} s at batch {size}" for size, (taken, _) in tried.items())
        print(f"mmmlu: {seconds:.1f} s; peer: {times}", flush=True)
        best = min(tried, key=tried.get)
        peer_seconds, texts = tried[best]
        sizes = [best]
        ours.append(seconds)
        peer.append(peer_seconds)
    ratios = [theirs / own for theirs, own in zip(peer, ours, strict=True)]
    lengths = [reply.reply_tokens for reply in replies]
    same = sum(reply.text == text for reply, text in zip(replies, texts, strict=True))
    print(
        f"{len(replies)} items: {spread(ratios)}\n"
        f"  peer, batch size {best}: {median(peer):.1f} s\n"
        f"  mmmlu: {median(ours):.1f} s\n"
        f"  replies of {min(lengths)} to {max(lengths)} tokens, median {median(lengths):.0f}; "
        f"{sum(reply.truncated for reply in replies)} reach the limit\n"
        f"  the same text: {same} of {len(replies)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    harness_peer.add_common_arguments(parser, SUBJECTS, 8)
    parser.add_argument("--max-tokens", type=int, default=256, help="the protocol's own is 2048")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 16], help="peer's")
    add_timing_arguments(parser)
    compare(parser.parse_args())


if __name__ == "__main__":
    main()
