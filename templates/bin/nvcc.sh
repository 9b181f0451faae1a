prepare_nvcc
case " $*" in
  *" -ccbin"* | *" --compiler-bindir"*) ;;
  *) set -- -ccbin "$bin/g++" "$@" ;;
esac
exec "$cuda/bin/nvcc" {% if compiler.clang %}-allow-unsupported-compiler {% endif %}"$@"
