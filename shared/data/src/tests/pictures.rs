//! One file becomes the pixels that arithmetic says, or is refused by name.

use image::{GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage, RgbaImage};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;
use swarmtune_shared::images::{Preprocessing, Shape};

use super::own::{Own, encoded, noise, png};
use super::*;
use crate::picture::{Extent, Survey};
use crate::read_image;

const FORMATS: [ImageFormat; 6] = {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    [Png, Bmp, Tiff, WebP, Gif, Jpeg]
};

fn read(file: &[u8], [channels, height, width]: [usize; 3]) -> Result<Vec<u8>, String> {
    let own = Own::new();
    own.put("picture.jpg", file);
    let shape = Shape { channels, height, width };
    read_image(&own.path("picture.jpg"), shape, &Preprocessing::default())
        .map_err(|e| e.to_string())
}

#[test]
fn every_lossless_format_gives_the_planes_whatever_its_ending() {
    let picture = RgbImage::from_raw(2, 1, vec![10, 20, 30, 200, 100, 0]).unwrap();
    for &format in &FORMATS[..5] {
        let file = encoded(picture.clone(), format);
        assert_eq!(read(&file, [3, 1, 2]).unwrap(), [10, 200, 20, 100, 30, 0], "{format:?}");
        // 2.99 + 11.74 + 3.42 = 18.15, and 59.8 + 58.7 = 118.5.
        assert_eq!(read(&file, [1, 1, 2]).unwrap(), [18, 119], "{format:?}");
    }
}

#[test]
fn shrinking_weighs_pixels_by_a_triangle_and_grey_fills_every_channel() {
    let file = encoded(GrayImage::from_raw(4, 1, vec![0, 70, 140, 210]).unwrap(), ImageFormat::Png);
    // The weights are 3, 3 and 1 sevenths from each end: (210 + 140) / 7 and (70 + 420 + 630) / 7.
    assert_eq!(read(&file, [3, 1, 2]).unwrap(), [50, 160].repeat(3));
}

#[test]
fn what_is_transparent_shows_mid_grey() {
    let values = vec![0, 0, 0, 255, 255, 255, 255, 0, 255, 0, 28, 51];
    let file = encoded(RgbaImage::from_raw(3, 1, values).unwrap(), ImageFormat::Png);
    // The last is a fifth its own colour, and 102.4 of the background.
    assert_eq!(read(&file, [3, 1, 3]).unwrap(), [0, 128, 153, 0, 128, 102, 0, 128, 108]);
}

#[test]
fn a_photograph_is_turned_as_its_exif_data_says() {
    let left_is_white = GrayImage::from_fn(16, 8, |x, _| Luma([if x < 8 { 255 } else { 0 }]));
    let plain = encoded(left_is_white, ImageFormat::Jpeg);
    // One entry: orientation 6, a quarter turn clockwise.
    let exif =
        b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let turned = [&plain[..2], exif, &plain[2..]].concat();
    assert_eq!(read(&turned, [1, 16, 8]).unwrap(), [[255; 64], [0; 64]].concat());
}

#[test]
fn deep_pictures_share_one_range_and_others_keep_theirs() {
    let own = Own::new();
    let deep =
        |values: [u16; 2]| ImageBuffer::<Luma<u16>, _>::from_raw(2, 1, values.to_vec()).unwrap();
    own.put("set/a.png", encoded(deep([0, 819]), ImageFormat::Png));
    own.put("set/b.TIF", encoded(deep([1638, 4000]), ImageFormat::Tiff));
    own.put("set/c.bmp", encoded(RgbImage::from_pixel(2, 1, Rgb([9; 3])), ImageFormat::Bmp));
    let set = own.at("set");
    let (shape, preprocessing) = (set.info.shape, set.info.preprocessing.unwrap());
    assert_eq!((shape.channels, preprocessing.range), (1, Some([0.0, 4095.0])));
    // 819 is a fifth of 4095.
    assert_eq!(part(&set, 0).pixels, [0, 51, 102, 249, 9, 9]);
    assert_eq!(read_image(&own.path("set/b.TIF"), shape, &preprocessing).unwrap(), [102, 249]);
    assert_eq!(part(&own.load(json!({"range": [0, 1638]})), 0).pixels, [0, 128, 255, 255, 9, 9]);
}

#[test]
fn an_instruments_signed_or_real_tiff_is_scaled_by_its_own_ends() {
    use tiff::encoder::{TiffEncoder, colortype};
    let (own, mut files) = (Own::new(), [(); 2].map(|()| std::io::Cursor::new(Vec::new())));
    let [signed, real] = files.each_mut().map(|file| TiffEncoder::new(file).unwrap());
    { signed }.write_image::<colortype::GrayI16>(2, 1, &[-1000, 0]).unwrap();
    { real }.write_image::<colortype::Gray32Float>(2, 1, &[1000.0, 4000.0]).unwrap();
    ["set/a.tif", "set/b.tif"].iter().zip(files).for_each(|(to, it)| own.put(to, it.into_inner()));
    assert_eq!(part(&own.at("set"), 0).pixels, [0, 51, 102, 255]);
}

#[test]
fn a_grey_tiff_with_alpha_is_laid_over_the_background() {
    use tiff::encoder::{TiffEncoder, colortype};
    let mut file = std::io::Cursor::new(Vec::new());
    let mut tiff = TiffEncoder::new(&mut file).unwrap();
    let mut image = tiff.new_image::<colortype::Gray8>(2, 1).unwrap();
    image.extra_samples(&[tiff::tags::ExtraSamples::UnassociatedAlpha]).unwrap();
    image.write_data(&[200, 255, 200, 0]).unwrap();
    assert_eq!(
        read(file.get_ref(), [1, 1, 2]).unwrap(),
        [200, Preprocessing::default().background]
    );
}

#[test]
fn a_deep_file_is_refused_by_a_model_whose_white_it_is_far_beyond() {
    let (own, shape) = (Own::new(), Shape { channels: 1, height: 1, width: 1 });
    own.put("a.png", encoded(ImageBuffer::from_pixel(1, 1, Luma([30_000_u16])), ImageFormat::Png));
    let preprocessing = Preprocessing { range: Some([0.0, 1.0]), ..Preprocessing::default() };
    let error = read_image(&own.path("a.png"), shape, &preprocessing).unwrap_err().to_string();
    assert!(
        error.contains("its values reach 30000, but those of training ran from 0 to 1"),
        "{error}"
    );
}

#[test]
fn the_range_is_a_customary_scale_where_one_fits() {
    for (min, max, is_whole, range) in [
        (0.0, 0.8, false, [0.0, 1.0]),
        (-0.9, 1.0, false, [-1.0, 1.0]),
        (0.0, 16.0, true, [0.0, 255.0]),
        (3.5, 250.2, false, [0.0, 255.0]),
        (100.0, 1024.0, true, [0.0, 2047.0]),
        (30_000.0, 31_000.0, true, [30_000.0, 31_000.0]),
        (-1024.0, 3000.0, true, [-1024.0, 3000.0]),
        (0.0, 2.5, false, [0.0, 2.5]),
    ] {
        assert_eq!(Extent { min, max, is_whole }.range(), range);
    }
}

#[test]
fn the_default_size_is_the_median_scaled_down_to_64() {
    let usual = |sizes: &[_]| Survey { sizes: sizes.into(), ..Survey::default() }.usual_size();
    assert_eq!(usual(&[(28, 28), (28, 28), (4000, 3000)]), (28, 28));
    assert_eq!(usual(&[(3000, 4000)]), (48, 64));
    assert_eq!(usual(&[(20, 2000)]), (16, 64));
}

#[test]
fn a_file_with_several_pages_is_refused() {
    let mut tiff = std::io::Cursor::new(Vec::new());
    let mut pages = tiff::encoder::TiffEncoder::new(&mut tiff).unwrap();
    (0..2).for_each(|_| pages.write_image::<tiff::encoder::colortype::Gray8>(1, 1, &[0]).unwrap());
    let mut gif = Vec::new();
    let frames = [0; 2].map(|_| image::Frame::new(RgbaImage::new(1, 1)));
    image::codecs::gif::GifEncoder::new(&mut gif).encode_frames(frames).unwrap();
    for file in [tiff.into_inner(), gif] {
        assert_says(&read(&file, [1, 1, 1]).unwrap_err(), "picture.jpg: it has several pages");
    }
}

#[test]
fn every_file_that_cannot_be_read_is_named_at_once() {
    let own = Own::with(["a.png", "b.png"]);
    let broken = [("cut.png", &png(1)[..80]), ("empty.JPG", b""), ("phone.heic", b"ftypheic")];
    broken.iter().for_each(|(file, content)| own.put(&format!("set/{file}"), content));
    let message = own.refusal(json!({}));
    broken.iter().for_each(|(file, _)| assert_says(&message, &format!("set/{file}: ")));
    let set = own.load(json!({"exclude": broken.map(|(file, _)| file)}));
    assert_eq!(own.counts(&set), ["train -: 2"]);
}

proptest! {
    #![proptest_config(cases(32))]

    /// Some formats end in bytes that no pixel depends on.
    #[test]
    fn a_file_cut_anywhere_is_refused_or_whole(seed: u64, cut: Index) {
        for format in FORMATS {
            let file = encoded(RgbImage::from_raw(16, 16, noise(seed, 768)).unwrap(), format);
            if let Ok(pixels) = read(&file[..cut.index(file.len())], [3, 16, 16]) {
                prop_assert_eq!(pixels, read(&file, [3, 16, 16]).unwrap(), "{:?}", format);
            }
        }
    }
}
