// examples/transcribe: its features beside their definition, and the program on a toy model.
#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "examples/transcribe/log_mel.hpp"
#include "tests/formats/program.hpp"
#include "tests/generation/toy_model.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Tensor tone(double hertz, std::int64_t rate) {
  const Tensor times = arange(whisper::kSeconds * rate, DType::float64) / rate;
  return sin(times * (kTurn * hertz)).to(DType::float32);
}

double hertz_at(double mels) {
  return mels < 15 ? mels * 200 / 3 : 1000 * std::pow(6.4, (mels - 15) / 27);
}

// One band of one frame, before the floor and the scaling.
double log_power(const std::vector<float>& sound, int frame, int band, int bands) {
  const double step = (15 + 27 * std::log(8.0) / std::log(6.4)) / (bands + 1);
  const double low = hertz_at(band * step);
  const double peak = hertz_at((band + 1) * step);
  const double high = hertz_at((band + 2) * step);
  double power = 0;
  for (int bin = 0; bin <= 200; ++bin) {
    std::complex<double> sum;
    for (int i = 0; i < 400; ++i) {
      const double window = (1 - std::cos(kTurn * i / 400)) / 2;
      sum +=
          window * sound[std::abs(frame * 160 + i - 200)] * std::polar(1.0, kTurn * bin * i / 400);
    }
    const double hertz = 40.0 * bin;
    const double slope = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
    power += std::norm(sum) * std::max(slope, 0.0) * 2 / (high - low);
  }
  return std::log10(power);
}

// 16-bit silence.
[[maybe_unused]] std::string wav_file(std::uint32_t rate, std::uint32_t channels, double seconds) {
  const std::uint32_t bytes = static_cast<std::uint32_t>(rate * seconds) * channels * 2;
  using Words = std::vector<std::uint32_t>;
  const Words format{16, 1 | channels << 16, rate, rate * channels * 2, channels * 2 | 16 << 16};
  return "RIFF" + bytes_of(Words{bytes + 36}) + "WAVEfmt " + bytes_of(format) + "data" +
         bytes_of(Words{bytes}) + std::string(bytes, '\0');
}

TEST(Transcribe, MakesTheLogMelSpectrogram) {
  const Tensor sound = randn({whisper::kSamples}, {}, Generator(1));
  const Tensor features = whisper::log_mel(sound, whisper::mel_filters(80, Device::cpu()));
  ASSERT_EQ(features.shape(), (Shape{80, 3000}));
  const std::vector<float> samples = sound.to_vector<float>();
  for (const int frame : {0, 1, 1234}) {
    for (const int band : {0, 26, 27, 79}) {
      EXPECT_NEAR(features[band][frame].item<double>(),
                  (log_power(samples, frame, band, 80) + 4) / 4, 1e-4);
    }
  }
}

TEST(Transcribe, ResamplesWithoutAliasing) {
  const Tensor wanted = tone(440, whisper::kSampleRate);
  EXPECT_TRUE(is_close(whisper::resample(tone(440, 8000)), wanted, 1e-4));
  EXPECT_TRUE(is_close(whisper::resample(tone(440, 22'050) + tone(9000, 22'050)), wanted, 1e-4));
}

#ifdef TENON_TRANSCRIBE
TEST(Transcribe, WritesDownEachHalfMinute) {
  const Folder folder;
  const ToyModel model = ToyModel::saying(" Hi.", 2);  // Its 6 rows divide the features' sum.
  model.write(folder, "", Layout::merged, Source::features);
  const auto transcribe = [&](const std::string& contents) {
    return run_program({TENON_TRANSCRIBE, folder.path(""), folder.write("sound.wav", contents)});
  };
  EXPECT_EQ(transcribe(wav_file(8000, 2, 31)).out, " Hi. Hi.\n");
  EXPECT_EQ(transcribe(wav_file(8000, 1, 30.01)).out, " Hi.\n");
  EXPECT_EQ(transcribe(wav_file(16'000, 1, 0)).out, "\n");
  const Outcome refused = transcribe("not a sound");
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(mentions(refused.err, {"sound.wav"}));
}
#endif

}  // namespace
}  // namespace tenon::test
