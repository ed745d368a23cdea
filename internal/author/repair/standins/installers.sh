# Stands in for the commands that make, fill or enter an environment. The packages are installed already, and there is no network.
folder=/tmp/stand-ins
mkdir -p $folder/bin $folder/pip $folder/venv
touch $folder/pip/__init__.py $folder/pip/__main__.py $folder/venv/__init__.py
cat >$folder/bin/virtualenv <<END
#!/bin/bash
for word; do case \$word in -* | python*) ;; *) target=\$word ;; esac; done
mkdir -p "\$target/bin" && cd "\$target/bin" && touch activate && ln -sf /bin/true pip && ln -sf /bin/true pip3
for name in python python3; do printf '#!/bin/sh\nexec $(command -v python3 || command -v python) "\$@"\n' >\$name; chmod +x \$name; done
END
echo "import os, sys; os.execvp('virtualenv', sys.argv)" >$folder/venv/__main__.py
cat >$folder/bin/uv <<'END'
#!/bin/bash
[ "$1" = run ] || exit 0
shift
while [[ $1 == -* ]]; do case $1 in -n | --name | -p | --prefix | --python | --with | --extra) shift ;; esac; shift; done
[[ $1 == *.py ]] && exec python "$@"
exec "$@"
END
chmod +x $folder/bin/*
for name in pip pip3 conda mamba poetry pipenv; do ln -sf uv $folder/bin/$name; done
export PATH=$folder/bin:$PATH PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$folder
