# Installs the packages of a software.toml whose own code must run. The built ones are in $PREFIX already.
# It runs under bash -e, in a copy of the list's folder. Its exit code says which installer failed.

compiles() { [ "$PIP_RUNS_CODE" = true ] || [ -s "$LISTS/r.txt" ] || [ -s "$LISTS/julia.txt" ] || ls ./*Project.toml >/dev/null 2>&1; }
compiles || exit 0

# Activation names the compilers. Packages' scripts are not written for bash -e.
set +e
eval "$(MAMBA_ROOT_PREFIX=/tmp/mamba "$MICROMAMBA" shell activate --shell bash "$PREFIX")"
set -e

if [ "$PIP_RUNS_CODE" = true ] && [ -x "$UV" ]; then
	"$UV" pip install --python "$PREFIX/bin/python" --cache-dir /tmp/uv --link-mode copy $UV_OPTIONS \
		--requirements "$LISTS/pip.txt" --constraints "$LISTS/constraints.txt" || exit 11
elif [ "$PIP_RUNS_CODE" = true ]; then
	"$PREFIX/bin/python" -m pip install --no-cache-dir -r "$LISTS/pip.txt" -c "$LISTS/constraints.txt" || exit 11
fi

if [ -s "$LISTS/r.txt" ]; then
	cat >install.R <<'END'
options(repos = c(CRAN = Sys.getenv("CRAN")))
wanted <- readLines(file.path(Sys.getenv("LISTS"), "r.txt"))
pinned <- grepl("[@/:]", wanted)
before <- rownames(installed.packages())
if (any(pinned)) try(renv::install(wanted[pinned], library = .Library))
if (any(!pinned)) install.packages(wanted[!pinned], lib = .Library)

versions <- installed.packages(noCache = TRUE)[, "Version"]
names <- sub(".*[/:]", "", sub("@.*", "", wanted))
fromCRAN <- pinned & !grepl("[/:]", wanted)
lacking <- !names %in% names(versions) | fromCRAN & versions[names] != sub(".*@", "", wanted)
if (any(lacking)) stop("not installed: ", paste(wanted[lacking], collapse = " "), call. = FALSE)
added <- union(setdiff(names(versions), before), names)
cat(paste0(added, "@", versions[added], "\n"), sep = "", file = file.path(Sys.getenv("PREFIX"), "compiled.txt"), append = TRUE)
END
	RENV_CONFIG_CACHE_ENABLED=FALSE "$PREFIX/bin/Rscript" install.R || exit 12
fi

if [ -s "$LISTS/julia.txt" ] || ls ./*Project.toml >/dev/null 2>&1; then
	mkdir -p "$PREFIX/julia/project"
	cp ./*Project.toml ./*Manifest*.toml "$PREFIX/julia/project" 2>/dev/null || true
	JULIA_DEPOT_PATH="$PREFIX/julia/depot:" JULIA_LOAD_PATH=@:@stdlib "$PREFIX/bin/julia" --project="$PREFIX/julia/project" -e '
		using Pkg
		names = readlines(joinpath(ENV["LISTS"], "julia.txt"))
		isempty(names) ? Pkg.instantiate() : Pkg.add(names)
		open(joinpath(ENV["PREFIX"], "compiled.txt"), "a") do list
			for p in values(Pkg.dependencies())
				p.version === nothing || println(list, p.name, "@", p.version)
			end
		end' || exit 13
fi
