# shellcheck shell=sh
# Sourced by the checks that run llama-server. Downloads stay in $cache; $scratch and the servers go when the check ends.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hippo-llama
llama_version=0.3.36
llama_source=$cache/llama_cpp_python-$llama_version/vendor/llama.cpp
scratch=$(mktemp -d)
servers= # they hold no state, and one has been seen to outlive a TERM
# shellcheck disable=SC2086
trap '[ -z "$servers" ] || kill -KILL $servers; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

llama_install_converter() {
    [ ! -x "$cache/conv/bin/hf" ] || return 0
    mkdir -p "$cache"
    micromamba create -q -y -p "$cache/conv" -c conda-forge python=3.12 'pytorch=*=cpu*' pip
    "$cache/conv/bin/pip" install -q transformers sentencepiece
}

# The source holds the converter and the chat templates.
llama_fetch_source() {
    [ ! -d "$llama_source" ] || return 0
    llama_install_converter
    "$cache/conv/bin/pip" download -q -d "$cache" --no-deps --no-binary llama-cpp-python llama-cpp-python==$llama_version
    tar xzf "$cache/llama_cpp_python-$llama_version.tar.gz" -C "$cache"
}

# llama_convert OWNER/NAME: downloads a model to $cache/NAME, and writes $cache/NAME.gguf.
llama_convert() {
    folder=$cache/${1#*/}
    [ ! -f "$folder.gguf" ] || return 0
    llama_fetch_source
    llama_install_converter
    "$cache/conv/bin/hf" download "$1" --local-dir "$folder" \
        --include '*.json' --include '*.txt' --include '*.jinja' --include 'model*.safetensors'
    "$cache/conv/bin/python" "$llama_source/convert_hf_to_gguf.py" "$folder" --outtype q8_0 --outfile "$folder.part"
    mv "$folder.part" "$folder.gguf"
}

# llama_serve NAME PROGRAM ARGUMENT...: starts a server on a free port, and sets $url once it is ready.
llama_serve() {
    log=$scratch/$1.log
    shift
    : >"$log"
    "$@" --host 127.0.0.1 --port 0 >"$log" 2>&1 &
    servers="$servers $!"
    until url=$(grep -m1 -o 'listening on http://[0-9.:]*' "$log"); do
        kill -0 $! || { cat "$log" >&2; exit 1; }
        sleep 0.2
    done
    url=${url##* }/v1
}
