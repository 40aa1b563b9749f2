"""Each part yields its lines. Loading is never timed, and nothing is remembered when a clock starts."""

from dataclasses import replace
from itertools import islice, product

import numpy as np
import torch

from benchmarks.inference.measuring import counting_operations, drawn, heading, line, product_rate, profiled, timed
from benchmarks.inference.peers import Harness, SentenceTransformers
from hf_storal import load_pipeline
from hf_storal.data.bundled import bundled_morals, fable_morals
from hf_storal.inference.engine.precision import cpu_has_bfloat16, settle_precision
from hf_storal.inference.open import Members, find_blends
from hf_storal.inference.pickers.blend import Blend
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.picker import Options

PROFILED_ROWS, BANK_STORIES = 8, 5
TARGETS = {"float32": 4, "int8": 7, "bfloat16": 7}  # times the float32 harness
TARGET_SHARE = 0.6
AGREEMENT = 0.01  # in a logit; beyond it, the two did different work
BANK_MEMBERS = [
    Member("sentence-transformers/all-MiniLM-L6-v2", "embedding"),
    Member("google/flan-t5-small", "likelihood"),
]
WARM_UP = ["A hare slept, and lost the race."], [["Keep going.", "Share what you have."]]


def precisions():
    """Where bfloat16 is emulated, it is slower than float32 and nobody should use it."""
    return ["float32", "int8", *["bfloat16"] * cpu_has_bfloat16()]


def warm(name, precision):
    pipeline = load_pipeline(name, device="cpu", precision=precision)
    pipeline.logits(*WARM_UP)
    return pipeline


def afresh(pipeline, stories, candidates):
    pipeline.picker.forget_rows()
    return pipeline.logits(stories, candidates)


def beside(name, rows, peer_seconds, expected, targets):
    """Our lines of a table, and then a profile of each that misses its target."""
    profiles = []
    for precision in precisions():
        pipeline = warm(name, precision)
        with counting_operations(pipeline.picker.engine.network) as counts:
            seconds, logits = timed(afresh, pipeline, *rows)
        gap, share = float((torch.cat(logits) - expected).abs().max()), sum(counts) / seconds / product_rate()
        is_plain = precision == "float32"
        if is_plain and gap > AGREEMENT:
            raise SystemExit(f"{name}: our logits and the peer's differ by {gap:.3f}, so their times don't compare")
        cells = f"{len(logits) / seconds:.2f}", f"{peer_seconds / seconds:.2f}", f"{share:.0%}" * is_plain, f"{gap:.1e}"
        yield line(f"ours, {precision}", *cells)
        if peer_seconds / seconds < targets[precision] or (is_plain and share < TARGET_SHARE):
            profiles.append(f"- {precision}: {profiled(afresh, pipeline, *(each[:PROFILED_ROWS] for each in rows))}")
    yield "\n".join(["", *["Profiles of the missed targets:", *profiles, ""] * bool(profiles)])


def beside_heading(name):
    return heading(name, "rows a second", "times the peer", "share of product rate", "largest gap in a logit")


def best_batch_size(sizes, work):
    seconds = {size: timed(work, size)[0] for size in sizes}
    return min(seconds, key=seconds.get)


def trial_rows(stories, candidates, requests):
    """Enough for one batch, and of middling length, since the harness sorts a whole run and so pads little."""
    rows = sorted(zip(stories, candidates, strict=True), key=lambda row: len(row[0]))
    count = -(-requests // len(candidates[0]))
    return zip(*rows[max(len(rows) - count, 0) // 2 :][:count], strict=True)


def harness_on(name, rows, sizes):
    """Its lines, its seconds and its logits. Stories and priors each get their best batch size."""
    peer, lines, tables, total = Harness(name, load_pipeline(name, device="cpu").picker.processor), [], {}, 0
    peer.log_likelihoods(peer.batch(*WARM_UP), "", 1)
    trial, batch = peer.batch(*trial_rows(*rows, max(sizes))), peer.batch(*rows)
    for context, label in (("", "harness, without the priors"), ("prior_", "harness, the same scores")):
        size = best_batch_size(sizes, lambda size, context=context: peer.log_likelihoods(trial, context, size))
        seconds, tables[context] = timed(peer.log_likelihoods, batch, context, size)
        total += seconds
        lines.append(line(f"{label} (batch {size})", f"{len(rows[0]) / total:.2f}", "", "", ""))
    return lines, total, peer.logits(batch, tables)


def harness(args):
    rows = drawn(args.data / "epic/test.jsonl", args.rows)[:2]
    for name in args.models:
        yield beside_heading(f"{name}, {len(rows[0])} rows")
        lines, seconds, expected = harness_on(name, rows, args.batch_sizes)
        yield from lines
        yield from beside(name, rows, seconds, expected, TARGETS)


def embedding(args):
    rows, peer = drawn(args.data / "epic/test.jsonl", args.rows)[:2], SentenceTransformers(args.embedder)
    yield beside_heading(f"{args.embedder}, {len(rows[0])} rows")
    peer.logits(*WARM_UP, 1)
    size = best_batch_size(args.batch_sizes, lambda size: peer.logits(*rows, size))
    seconds, expected = timed(peer.logits, *rows, size)
    yield line(f"sentence-transformers (batch {size})", f"{len(rows[0]) / seconds:.2f}", "", "", "")
    yield from beside(args.embedder, rows, seconds, expected, dict.fromkeys(TARGETS, 1))


def precision(args):
    *rows, labels = drawn(args.data / "epic/valid.jsonl", args.accuracy_rows)
    yield f"Here `auto` is {settle_precision('auto', torch.device('cpu'))}.\n"
    yield heading(f"{len(labels)} rows", "precision", "rows a second", "accuracy", "against float32", "picks changed")
    for name in [*args.models, args.embedder]:
        picks = {}
        for each in precisions():
            seconds, logits = timed(afresh, warm(name, each), *rows)
            own = picks[each] = np.array([int(row.argmax()) for row in logits])
            gaps = 100 * ((own == labels).astype(int) - (picks["float32"] == labels))
            against = f"{gaps.mean():+.1f} ± {1.96 * gaps.std() / len(gaps) ** 0.5:.1f}"
            cells = (against, (own != picks["float32"]).sum()) if each != "float32" else ("", "")
            yield line(name, each, f"{len(own) / seconds:.2f}", f"{100 * (own == labels).mean():.1f}", *cells)


def cascade(args):
    rows = drawn(args.data / "epic/test.jsonl", args.cascade_rows)[:2]
    record, count = find_blends(args.blend)["en"], len(rows[0])
    own, options = record.cascade, Options("cpu", record.precision)
    members = Members(record.members, options)

    def run(cascade, stories, candidates):
        for picker in members.opened.values():
            picker.forget_rows()
        blend = Blend(replace(record, cascade=cascade), members.open, options)
        return timed(load_pipeline(blend).logits, stories, candidates)

    run(None, *WARM_UP)
    yield heading(f"{args.blend}, {count} rows", "seconds a row", "share of the time", "rows for every member")
    whole, _ = run(None, *rows)
    yield line("every member", f"{whole / count:.2f}", "", count)
    cheap, first = run(replace(own, gate=0), *rows)
    yield line("the cheap members alone", f"{cheap / count:.2f}", f"{cheap / whole:.0%}", 0)
    seconds, _ = run(own, *rows)
    unsettled = sum(not own.settles(float(row.softmax(0).max()), len(row)) for row in first)
    yield line("cascade", f"{seconds / count:.2f}", f"{seconds / whole:.0%}", unsettled)


def bank_of(size):
    """The fables' morals, and then the bundled ones, each behind one word or another to make it distinct."""
    words = sorted({word for moral in fable_morals("en") for word in moral.split() if word.islower() & word.isalpha()})
    made = (f"On {word}: {moral}" for word, moral in product(words, bundled_morals("en")))
    return [*fable_morals("en"), *islice(made, size)][:size]


def banks(args):
    first, *stories = drawn(args.data / "epic/test.jsonl", BANK_STORIES + 1)[0]
    record, options = BlendRecord([*BANK_MEMBERS, Member("overlap")], threshold=0.5), Options("cpu")
    members = Members(record.members, options)
    pipelines = {member.describe(): load_pipeline(members.open([member])[0]) for member in BANK_MEMBERS}
    pipelines["a blend of these and overlap"] = load_pipeline(Blend(record, members.open, options))
    yield heading("model", "morals", "first story, seconds", "each later one", "times the smallest bank")
    smallest = {}
    for size in sorted(args.bank_sizes):
        bank = bank_of(size)
        for name, pipeline in pipelines.items():
            setup, _ = timed(pipeline.suggest, first, bank)
            each = sum(timed(pipeline.suggest, story, bank)[0] for story in stories) / len(stories)
            yield line(name, size, f"{setup:.1f}", f"{each:.3f}", f"{each / smallest.setdefault(name, each):.2f}")
