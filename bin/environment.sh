# Sourced by the scripts beside it, after they have set $root to the checkout.

# make_venv FOLDER PIP_ARGUMENT...: creates the environment, and installs into it unless it is up to date.
make_venv() {
    local venv=$1 stamp wanted python
    shift
    stamp=$venv/installed-$(echo "$root $*" | cksum | tr -d ' ')
    wanted=$(cat "$root"/requirements*.txt <(sed '/^\[tool\./,$d' "$root/pyproject.toml") | cksum)
    if [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        for python in ${first_python:-} python3 python3.14 python3.13 python3.12 python3.11 ""; do
            if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
                break
            fi
        done
        if [ -z "$python" ]; then
            echo "hpcreport needs Python 3.11 or later, and there is none on PATH." >&2
            exit 1
        fi
        "$python" -m venv "$venv" >&2
    fi
    echo "Installing Python packages into $venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
    echo "$wanted" >"$stamp"
}

# Installs the Python packages that the checks and tests need. Those that need a compiler are left out.
set_up_python() {
    # A distribution's Python is optimized, and runs the tests a tenth faster than one that pyenv has built.
    # It serves if it can make an environment, and has the headers for packages that compile.
    local first_python=
    if /usr/bin/python3 -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
        first_python=/usr/bin/python3
    fi
    # Most modules of these packages are never imported, so compiling them all would be wasted.
    make_venv "$root/.venv" --no-compile -r <(grep -hv -e ^mysqlclient -e ldap== "$root"/requirements*.txt)
    PATH=$root/.venv/bin:$PATH
    # Each start would otherwise compile the source, and pytest the tests.
    unset PYTHONDONTWRITEBYTECODE
}

# Installs the servers, the browser and the Python packages that tests and benchmarks need, and any
# further Debian packages that are named.
set_up_development() {
    install_debian_packages "$@"
    set_up_all_python
}

# Installs that, and what only the tests need. Each installer keeps at most one core busy, so they run together.
set_up_full_tests() {
    local jobs=() job
    install_mysql & jobs+=($!)
    install_old_python & jobs+=($!)
    install_debian_packages
    install_node_packages & jobs+=($!)
    unpack_newer_slurm & jobs+=($!)
    set_up_all_python
    fetch_deployment_tools
    for job in "${jobs[@]}"; do
        wait "$job"
    done
}

set_up_all_python() {
    set_up_python
    make_venv "$root/.venv" -r "$root/requirements.txt" -r "$root/requirements-dev.txt"
}

install_debian_packages() {
    local missing=("$@") sudo=() program
    PATH=$PATH:/usr/sbin
    command -v mariadbd >/dev/null || missing+=(mariadb-server)
    command -v redis-server >/dev/null || missing+=(redis-server)
    command -v chromium-headless-shell >/dev/null || command -v chromium-browser >/dev/null ||
        missing+=(chromium-headless-shell)
    command -v git >/dev/null || missing+=(git)
    command -v perl >/dev/null || missing+=(perl)
    command -v ip >/dev/null || missing+=(iproute2)
    command -v curl >/dev/null || missing+=(curl)
    command -v nginx >/dev/null || missing+=(nginx-light)
    command -v slapd >/dev/null || missing+=(slapd)
    command -v npm >/dev/null || missing+=(nodejs npm)
    [ -e /usr/include/ldap.h ] && [ -e /usr/include/sasl/sasl.h ] || missing+=(libldap2-dev libsasl2-dev)
    command -v openssl >/dev/null || missing+=(openssl)
    [ -e /usr/share/zoneinfo/UTC ] || missing+=(tzdata)
    for program in slurmctld slurmd slurmdbd slurmrestd; do
        command -v "$program" >/dev/null || missing+=("$program")
    done
    command -v sacct >/dev/null || missing+=(slurm-client)
    compgen -G '/usr/lib/*/slurm-wlm/job_submit_lua.so' >/dev/null || missing+=(slurm-wlm-basic-plugins)
    # Slurm is built with either, by distribution.
    for program in lua5.1 lua5.4; do
        command -v "$program" >/dev/null || missing+=("$program")
    done
    compgen -G '/usr/lib/*/liblua5.1.so.0' >/dev/null || missing+=(liblua5.1-0)
    command -v munged >/dev/null || missing+=(munge)
    compgen -G '/usr/lib/*/slurm-wlm/auth_jwt.so' >/dev/null || missing+=(slurm-wlm-jwt-plugin)
    compgen -G '/usr/lib/*/slurm-wlm/accounting_storage_mysql.so' >/dev/null || missing+=(slurm-wlm-mysql-plugin)
    command -v systemd-analyze >/dev/null || missing+=(systemd)
    command -v shellcheck >/dev/null || missing+=(shellcheck)
    command -v cc >/dev/null || missing+=(build-essential python3-dev python3-venv)
    pkg-config --exists libmariadb 2>/dev/null || missing+=(libmariadb-dev pkg-config)
    # deploy/install asks for these by name, and its test has no network.
    if command -v dpkg-query >/dev/null; then
        for program in python3-venv python3-dev build-essential libmariadb-dev pkg-config; do
            [[ $(dpkg-query -W -f '${Status}' $program 2>/dev/null) == *"ok installed" ]] || missing+=("$program")
        done
    fi
    if [ ${#missing[@]} -gt 0 ]; then
        if ! command -v apt-get >/dev/null; then
            echo "Install your system's equivalents of these Debian packages: ${missing[*]}" >&2
            exit 1
        fi
        [ "$(id -u)" = 0 ] || sudo=(sudo)
        echo "Installing ${missing[*]}" >&2
        "${sudo[@]}" apt-get update -qq
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
    fi
}

# Fills .deployment/ for the test of deploy/: with promtool, and with the wheels that it can't borrow from .venv.
# Prometheus is only unpacked, since installing it would start a server.
fetch_deployment_tools() {
    local folder=$root/.deployment wanted
    wanted=$(
        echo hatchling
        # Debian's Python may need more for redis, and other versions of those with a marker.
        grep -e ^celery== -e ^redis== -e ';' "$root/requirements.txt"
        git -C "$root" show 09bf556:requirements.txt 2>/dev/null | grep -vxFf "$root/requirements.txt" || true
    )
    [ "$(cat "$folder/wanted" 2>/dev/null)" != "$wanted" ] || return 0
    echo "Fetching promtool and some wheels into $folder" >&2
    rm -rf "$folder"
    mkdir "$folder"
    echo "$wanted" >"$folder/fetching"
    python -m pip --python /usr/bin/python3 --quiet --disable-pip-version-check \
        wheel --wheel-dir "$folder/wheels" -r "$folder/fetching" >&2
    # Where nothing had to be installed, apt may have no lists yet.
    apt-cache show prometheus >/dev/null 2>&1 || apt-get update -qq
    (cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus) >&2
    dpkg-deb --fsys-tarfile "$folder"/prometheus_*.deb | tar -x -C "$folder" --strip-components=3 ./usr/bin/promtool
    rm "$folder"/prometheus_*.deb
    mv "$folder/fetching" "$folder/wanted"
}

# A real OpenID provider, and the checker of accessibility.
install_node_packages() {
    [ ! -d "$root/.node/node_modules/axe-core" ] || return 0
    echo "Installing oidc-provider and axe-core into $root/.node" >&2
    npm install --silent --prefix "$root/.node" oidc-provider@8.8.1 axe-core@4.14.1 >&2
}

# Debian has MariaDB in place of MySQL, so that comes from conda-forge.
install_mysql() {
    [ ! -x "$root/.mysql84/bin/mysqld" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "The tests need MySQL 8.4, which is installed with micromamba. Put micromamba on PATH." >&2
        exit 1
    fi
    echo "Installing MySQL 8.4 into $root/.mysql84" >&2
    micromamba create -q -y -p "$root/.mysql84" -c conda-forge 'mysql-server=8.4' >&2
}

# The Python of an old login node, on which hpcbalance must run. Without micromamba, install_mysql says so.
install_old_python() {
    [ ! -x "$root/.python36/bin/python" ] || return 0
    echo "Installing Python 3.6 into $root/.python36" >&2
    # A cache of its own, since MySQL is installed at the same time.
    CONDA_PKGS_DIRS=$root/.python36-packages micromamba create -q -y -p "$root/.python36" -c conda-forge 'python=3.6' >&2
    rm -rf "$root/.python36-packages"
}

# Unpacks the Slurm of a newer Debian suite, with its libraries, into .slurm/. Nothing is installed: only the
# tests' sandbox sees it. The default is a released suite, since packages come and go in the others.
unpack_newer_slurm() {
    local suite=${SLURM_SUITE:-trixie} folder=$root/.slurm mirror package apt
    [ "$(cat "$folder/suite" 2>/dev/null)" != "$suite" ] || return 0
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        awk -v own="$(. /etc/os-release && echo "$VERSION_CODENAME")" '$2 == own && $1 ~ /\/debian\/$/ && !n++ { print $1 }')
    if [ -z "$mirror" ]; then
        echo "The tests need the Slurm of Debian's $suite, and apt knows no mirror of Debian." >&2
        exit 1
    fi
    echo "Unpacking the Slurm of Debian's $suite into $folder" >&2
    rm -rf "$folder"
    mkdir -p "$folder"/apt/{lists,archives}/partial
    touch "$folder/apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$folder/apt/sources.list"
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/apt/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State=$folder/apt" -o "Dir::State::status=$folder/apt/status" -o "Dir::Cache=$folder/apt")
    "${apt[@]}" update >&2
    "${apt[@]}" install --download-only --no-install-recommends \
        slurmctld slurmd slurmdbd slurmrestd slurm-client slurm-wlm-jwt-plugin slurm-wlm-mysql-plugin >&2
    for package in "$folder"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -rf "$folder/apt"
    echo "$suite" >"$folder/suite"
}
