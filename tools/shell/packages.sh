# shellcheck shell=bash disable=SC2034  # The commands use these lists.
# The Debian packages that each part of Hexrun needs, and the function that installs them.

# Without dpkg-dev, Meson installs into lib64, where Debian's CMake and loader do not look.
build_tools=(g++ meson ninja-build ccache pkg-config dpkg-dev)

# The library, the command, the CPU backends and pictures need these. A cross build installs
# `base_libraries` for its own architecture too, and shares `base_headers` with this machine.
base_headers=(libboost-dev libcpuinfo-dev libfp16-dev libprotozero-dev libvalijson-dev
  libyaml-cpp-dev nlohmann-json3-dev)
base_libraries=(libboost-program-options-dev libexif-dev libfmt-dev libhwy-dev
  libjpeg62-turbo-dev libopencv-imgproc-dev libpng-dev libtbb-dev libtiff-dev libwebp-dev
  libxxhash-dev)

# A GPU backend comes with a software driver, so that it runs on any machine.
vulkan_packages=(glslc libvulkan-dev mesa-vulkan-drivers)
opencl_packages=(opencl-c-headers opencl-clhpp-headers ocl-icd-libopencl1 pocl-opencl-icd)
fpga_packages=(verilator)
server_packages=(prometheus-cpp-dev zlib1g-dev)
python_packages=(pybind11-dev python3-dev python3-numpy)

test_libraries=(libgmock-dev libgtest-dev)
test_tools=(cmake libbenchmark-dev libdnnl-dev oclgrind protobuf-compiler python3-jsonschema
  python3-onnx python3-pil python3-pytest python3-pytest-xdist vulkan-validationlayers)

clang_packages=(clang-22 libclang-rt-22-dev lld-22 llvm-22)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Usage: need PACKAGE...
# Installs the packages that are missing. A name with no architecture means this machine's.
need() {
  local package missing=() installed native
  native=$(dpkg --print-architecture)
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}:${Architecture}\n')
  for package; do
    grep -qxF -e"installed $package"{,:all,":$native"} <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Usage: need_base [PACKAGE...]
# Installs what the smallest useful build needs, and the given packages in the same transaction.
need_base() {
  need "${build_tools[@]}" "${base_headers[@]}" "${base_libraries[@]}" "$@"
}

need_everything() {
  need_base "${vulkan_packages[@]}" "${opencl_packages[@]}" "${fpga_packages[@]}" \
    "${server_packages[@]}" "${python_packages[@]}" "${test_libraries[@]}" "${test_tools[@]}"
}
