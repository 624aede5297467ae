// The two ends of a step: fetching its batch, and judging the network's output.
#pragma once

#include "arguments.cuh"

struct Verdict {
    float loss;
    u32 guess;
};

// One image of a batch: a sample, where its pixels are taken from, and whether it is mirrored.
struct Pick {
    u32 sample;
    int rows, columns;
    u32 flip;

    DEVICE Place source(Place at, const Extent& extent) const {
        const auto moved = [](u32 pixel, int by, u32 side) {
            const int to = int(pixel) + by;
            return to < 0 ? 0 : u32(to) < side ? u32(to) : side - 1;
        };
        at.row = moved(at.row, rows, extent.height);
        at.column = moved(at.column, columns, extent.width);
        if (flip) at.column = extent.width - 1 - at.column;
        return at;
    }
};

// Turns the step's images from planes of bytes into maps, and tells the other kernels which step it
// is. An item is a pack of `input`.
struct Fetch {
    In<u8> pixels;
    In<u32> labels;
    In<Pick> picks;
    In<Cue> cues;
    In<u32> cursor;
    MapsOut input;
    Out<u32> batch_labels;
    Out<Moment> now;

    DEVICE void operator()(u32 item) const {
        const Extent& extent = input.extent;
        const Place at = extent.place(item);
        const u32 step = cursor[0];
        const Pick pick = picks[step * extent.images + at.image];
        const Place source = pick.source(at, extent);
        const u64 first = u64(pick.sample) * extent.values_per_image();
        Pack values = 0;
        FOR_LANES(k) {
            if (LANES * at.pack + k < extent.channels) {
                values.lane[k] = float(pixels[first + extent.planar(source, k)]) / 255;
            }
        }
        input.put(item, values);
        if (item == at.image * extent.packs_per_image()) {
            batch_labels[at.image] = labels[pick.sample];
        }
        if (item == 0) now[0] = {cues[step], step};
    }
};
KERNEL(Fetch)

// An item is a pack of `y`.
struct Centre {
    In<float> mean;
    MapsIn x;
    MapsOut y;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place at = y.extent.place(item);
        Pack values = x[item] * 255;
        FOR_LANES(k) {
            if (LANES * at.pack + k >= y.extent.channels) break;
            values.lane[k] -= mean[y.extent.planar(at, k)];
        }
        y.put(item, values, store);
    }
};
KERNEL(Centre)

// Where a step's verdicts go. Recording them also moves the cursor on, which saves a launch.
struct Ledger {
    In<Moment> now;
    Out<Verdict> verdicts;
    Out<u32> cursor;

    DEVICE void record(u32 image, u32 batch, Verdict verdict) const {
        const u32 step = now[0].step;
        verdicts[step * batch + image] = verdict;
        if (image == 0) cursor[0] = step + 1;
    }
};

// An item is an image.
struct CrossEntropy {
    MapsOut logits;
    In<u32> labels;
    Ledger ledger;
    Store store;

    DEVICE void operator()(u32 image) const {
        const u32 depth = logits.extent.depth, first = image * depth, label = labels[image];
        const u32 classes = logits.extent.channels, batch = logits.extent.images;

        u32 guess = 0;
        float largest = 0, of_label = 0, sum = 0;
        each_logit(first, [&](u32 c, float logit) {
            if (c == 0 || logit > largest) guess = c, largest = logit;
            if (c == label) of_label = logit;
        });
        each_logit(first, [&](u32, float logit) { sum += expf(logit - largest); });
        ledger.record(image, batch, {logf(sum) - (of_label - largest), guess});

        for (u32 at = 0; at < depth; ++at) {
            Pack pack = logits[first + at];
            FOR_LANES(k) {
                const u32 c = LANES * at + k;
                pack.lane[k] = c < classes ? expf(pack.lane[k] - largest) / sum - (c == label) : 0;
            }
            logits.put(first + at, pack * (1.0f / batch), store);
        }
    }

    // Calls `visit` with each class and its logit, of the image that starts at pack `first`.
    template <typename Visit>
    DEVICE void each_logit(u32 first, Visit visit) const {
        for (u32 at = 0; at < logits.extent.depth; ++at) {
            const Pack pack = logits[first + at];
            FOR_LANES(k) {
                if (LANES * at + k < logits.extent.channels) visit(LANES * at + k, pack.lane[k]);
            }
        }
    }
};
KERNEL(CrossEntropy)

// Replaces the output by its gradient. An item is one of an image's `parts` partial sums.
struct SquaredError {
    MapsIn target;
    MapsOut output;
    Out<float> errors;
    u32 parts;
    Store store;

    DEVICE void operator()(u32 item) const {
        const u32 packs = output.extent.packs_per_image(), first = item / parts * packs;
        const float slope = 2.0f / float(output.extent.images);
        Pack sum = 0;
        for (u32 at = first + item % parts; at < first + packs; at += parts) {
            const Pack error = output[at] - target[at];
            sum = sum + error * error;
            output.put(at, error * slope, store);
        }
        errors[item] = total(sum);
    }
};
KERNEL(SquaredError)

// Adds up what `SquaredError` left. An item is an image.
struct TotalError {
    In<Pack> errors;
    Ledger ledger;
    u32 parts, batch;

    DEVICE void operator()(u32 image) const {
        const u32 packs = parts / LANES;
        Pack sum = 0;
        for (u32 at = 0; at < packs; ++at) sum = sum + errors[u64(image) * packs + at];
        ledger.record(image, batch, {total(sum), 0});
    }
};
KERNEL(TotalError)
