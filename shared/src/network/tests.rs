use super::*;

fn grey(side: usize) -> Shape {
    Shape { channels: 1, height: side, width: side }
}

fn block(conv: &[(usize, usize)], pool: &[usize]) -> Block {
    Block {
        conv: conv.iter().map(|&(kernel, maps)| ConvSpec::square(kernel, maps, 0.001)).collect(),
        pool: pool.iter().map(|&size| PoolSpec::square(size)).collect(),
    }
}

#[test]
fn lenet_has_the_weights_and_operations_of_caffes_example() {
    let lenet = Network::lenet(grey(28), 10, 0.5).unwrap();
    assert_eq!(lenet.weights(), 520 + 25_050 + 400_500 + 5_010);
    let products = 500 * 24 * 24 + 25_000 * 8 * 8 + 400_000 + 5_000;
    assert_eq!(lenet.flops(), f64::from(2 * products));
}

#[test]
fn lenet_rounds_pooling_up_on_small_images() {
    let lenet = Network::lenet(grey(16), 10, 0.5).unwrap();
    let dense = lenet.stages().find(|stage| matches!(stage.layer, Layer::Dense { .. })).unwrap();
    assert_eq!(dense.input.values(), 450);
}

#[test]
fn an_even_filter_pads_more_at_the_end() {
    assert_eq!(Axis::same(28, 4, 1), Axis { size: 4, stride: 1, before: 1, after: 2 });
    assert_eq!(Axis::same(7, 2, 2), Axis { size: 2, stride: 2, before: 0, after: 1 });
}

#[test]
fn the_decoder_mirrors_the_encoder_on_odd_images() {
    let input = Shape { channels: 3, height: 7, width: 9 };
    let network = Network::auto_encoder(input, &block(&[(2, 4), (3, 5)], &[2])).unwrap();
    let stages: Vec<_> = network.stages().map(|stage| stage.layer.to_string()).collect();
    let expected = [
        "2×2 convolution to 4 maps",
        "ReLU",
        "3×3 convolution to 5 maps",
        "ReLU",
        "2×2 max-pooling",
        "upsampling to 7×9×5",
        "3×3 transposed convolution to 7×9×4",
        "ReLU",
        "2×2 transposed convolution to 7×9×3",
    ];
    assert_eq!(stages, expected);
    let l2: Vec<_> = network.stages().filter_map(|s| s.layer.weights()).map(|w| w.l2).collect();
    assert_eq!(l2, [0.001, 0.001, 0.0, 0.0]);
}

#[test]
fn a_classifier_counts_its_batch_norm_weights() {
    let network = Network::classifier(grey(8), 3, &[block(&[(3, 4)], &[2])]).unwrap();
    assert_eq!(network.weights(), (36 + 4) + 8 + (64 * 512 + 512) + (512 * 3 + 3));
}

#[test]
fn impossible_networks_say_what_is_wrong() {
    let message = |result: Result<Network, ShapeError>| result.unwrap_err().to_string();
    assert_eq!(
        message(Network::lenet(grey(5), 10, 0.5)),
        "layer 3 (3×3 convolution to 50 maps) shrinks its 2×2×20 input to nothing"
    );
    assert!(message(Network::lenet(grey(16), 10, 1.5)).contains("from 0 to 1"));
    let coder = |conv, pool| message(Network::auto_encoder(grey(8), &block(conv, pool)));
    assert!(coder(&[(0, 4)], &[]).contains("at least 1"));
    assert!(coder(&[(3, 4)], &[0]).contains("at least 1"));
    assert!(coder(&[(3, 0)], &[]).contains("to nothing"));
    assert!(coder(&[(usize::MAX, usize::MAX)], &[]).contains("layer 1"));
    assert!(coder(&[(3, usize::MAX)], &[]).contains("2³¹"));
    assert!(coder(&[], &[2]).contains("at least one convolution"));
}

#[test]
fn deserialising_checks_the_layers_again() {
    let lenet = Network::lenet(grey(16), 10, 0.5).unwrap();
    let mut json = serde_json::to_value(&lenet).unwrap();
    assert_eq!(serde_json::from_value::<Network>(json.clone()).unwrap(), lenet);
    json["input"]["height"] = 2.into();
    assert!(serde_json::from_value::<Network>(json).is_err());
}
