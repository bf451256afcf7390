// Writes down the speech in a WAV file, with a Whisper model's folder.
#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sndfile.hh>
#include <tenon/tenon.hpp>

#include "log_mel.hpp"

namespace {

constexpr int kHighestRate = 384'000;

SndfileHandle open_sound(const std::string& path) {
  SndfileHandle file(path);
  if (file.error() != SF_ERR_NO_ERROR) throw std::runtime_error(path + ": " + file.strError());
  if (file.samplerate() > kHighestRate) {
    throw std::runtime_error(path + ": the sample rate is above " + std::to_string(kHighestRate));
  }
  return file;
}

// The next 30 seconds as one channel, padded with silence. Undefined at the end of the file.
tenon::Tensor read_window(SndfileHandle& file, tenon::Device device) {
  const std::int64_t length = whisper::kSeconds * file.samplerate();
  const std::int64_t room = std::min<std::int64_t>(length, file.frames());
  const tenon::Tensor frames = tenon::empty({room, file.channels()});
  const std::int64_t count = file.readf(frames.data<float>(), room);
  // Whisper invents words for a window of silence, and no word is as short as this.
  const std::int64_t shortest = file.samplerate() / 10;
  if (count <= shortest) return {};
  return tenon::pad(frames.narrow(0, 0, count).to(device).mean(1), {0, length - count});
}

void transcribe(const std::string& folder, const std::string& path, const std::string& language) {
  SndfileHandle file = open_sound(path);
  const tenon::LanguageModel model(folder, tenon::Device::best());
  const tenon::Shape features = model.feature_shape();  // [batch, bands, frames]
  if (features.size() != 3) throw std::runtime_error(folder + " holds no Whisper model");
  const tenon::Tensor filters = whisper::mel_filters(features[1], model.device());

  tenon::GenerateOptions options;
  options.language = language;
  const auto print = [](std::string_view piece) {
    std::cout << piece << std::flush;
    return true;
  };
  for (tenon::Tensor sound; (sound = read_window(file, model.device())).defined();) {
    model.generate_from_features(whisper::log_mel(whisper::resample(sound), filters), options,
                                 print);
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: transcribe FOLDER FILE.wav [LANGUAGE]\n";
    return 2;
  }
  try {
    transcribe(argv[1], argv[2], argc == 4 ? argv[3] : "");
  } catch (const std::exception& error) {
    std::cerr << "transcribe: " << error.what() << '\n';
    return 1;
  }
}
