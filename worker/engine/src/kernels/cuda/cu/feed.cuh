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

    DEVICE Place source(Place at, Extent extent) const {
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

// Turns the step's images from planes of bytes into maps. An item is a quad of `input`.
struct Fetch {
    In<u8> pixels;
    In<u32> labels;
    In<Pick> picks;
    Step step;
    MapsOut input;
    Out<u32> batch_labels;

    DEVICE void operator()(u32 item) const {
        const Extent extent = input.extent;
        const Place at = extent.place(item);
        const Pick pick = picks[step.pick(at.image, extent.images)];
        const Place source = pick.source(at, extent);
        const u32 sample = pick.sample;
        const u64 first = u64(sample) * extent.values_per_image();
        Quad values = 0;
        FOR_LANES(k) {
            if (4 * at.quad + k < extent.channels) {
                values.lane[k] = float(pixels[first + extent.planar(source, k)]) / 255;
            }
        }
        input[item] = values;
        if (item == at.image * extent.quads_per_image()) batch_labels[at.image] = labels[sample];
    }
};
KERNEL(Fetch)

// An item is a quad of `y`.
struct Centre {
    In<float> mean;
    MapsIn x;
    MapsOut y;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place at = y.extent.place(item);
        Quad values = x[item] * 255;
        FOR_LANES(k) {
            if (4 * at.quad + k < y.extent.channels) values.lane[k] -= mean[y.extent.planar(at, k)];
        }
        put(y[item], values, store);
    }
};
KERNEL(Centre)

// The only item moves the cursor on.
struct Advance {
    Out<u32> cursor;

    DEVICE void operator()(u32) const { cursor[0] += 1; }
};
KERNEL(Advance)

// An item is an image.
struct CrossEntropy {
    MapsOut logits;
    In<u32> labels;
    Step step;
    Out<Verdict> verdicts;
    Store store;

    DEVICE void operator()(u32 image) const {
        const Extent extent = logits.extent;
        const u32 first = image * extent.depth, classes = extent.channels, label = labels[image];
        const auto logit = [&](u32 c) { return logits[first + c / 4].lane[c % 4]; };

        u32 guess = 0;
        for (u32 c = 1; c < classes; ++c) {
            if (logit(c) > logit(guess)) guess = c;
        }
        const float largest = logit(guess);
        float sum = 0;
        for (u32 c = 0; c < classes; ++c) sum += expf(logit(c) - largest);
        const float loss = logf(sum) - (logit(label) - largest);
        verdicts[step.pick(image, extent.images)] = {loss, guess};

        for (u32 quad = 0; quad < extent.depth; ++quad) {
            Quad gradient = 0;
            FOR_LANES(k) {
                const u32 c = 4 * quad + k;
                if (c < classes) gradient.lane[k] = expf(logit(c) - largest) / sum - (c == label);
            }
            put(logits[first + quad], gradient / float(extent.images), store);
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
        const u32 quads = output.extent.quads_per_image(), first = item / parts * quads;
        const float slope = 2.0f / float(output.extent.images);
        Quad sum = 0;
        for (u32 at = first + item % parts; at < first + quads; at += parts) {
            const Quad error = output[at] - target[at];
            sum = sum + error * error;
            put(output[at], error * slope, store);
        }
        errors[item] = (sum.lane[0] + sum.lane[1]) + (sum.lane[2] + sum.lane[3]);
    }
};
KERNEL(SquaredError)

// Adds up what `SquaredError` left. An item is an image.
struct TotalError {
    In<float> errors;
    Step step;
    Out<Verdict> verdicts;
    u32 parts, batch;

    DEVICE void operator()(u32 image) const {
        float loss = 0;
        for (u32 part = 0; part < parts; ++part) loss += errors[u64(image) * parts + part];
        verdicts[step.pick(image, batch)] = {loss, 0};
    }
};
KERNEL(TotalError)
