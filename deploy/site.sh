# shellcheck shell=bash
# Reads the site's settings, and runs programs as its services do.

settings_file=/etc/hpcreport.env
declare -A settings=()

# Fills `settings` as systemd reads the file. A shell would run a value such as `Finance=a;Operator=b`.
read_settings() {
    local line name value escape
    while IFS= read -r line || [[ $line ]]; do
        [[ $line =~ ^[[:space:]]*([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*=[[:space:]]*(.*[^[:space:]])? ]] || continue
        name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]} escape='^([^\]*)\\(.)(.*)'
        settings[$name]=
        case $value in
        \'*\') settings[$name]=${value:1:-1} value= ;;
        \"*\") value=${value:1:-1} escape='^([^\]*)(\\[^"\`$]|\\(.))(.*)' ;;
        \'* | \"* | *\\)
            echo "$settings_file: Write the value of $name on one line, with nothing behind it." >&2
            return 1
            ;;
        esac
        while [[ $value =~ $escape ]]; do
            settings[$name]+=${BASH_REMATCH[1]}${BASH_REMATCH[-2]:-${BASH_REMATCH[2]}}
            value=${BASH_REMATCH[-1]}
        done
        settings[$name]+=$value
    done <"$settings_file"
}

# Becomes a program, as the site's user and with its settings. They are exported, since anyone can read a command line.
become() {
    local name
    unset "${!HPCREPORT_@}" "${!PYTHON@}" "${!DJANGO_@}" TMPDIR
    export HOME=~hpcreport USER=hpcreport LOGNAME=hpcreport
    for name in "${!settings[@]}"; do
        export "$name=${settings[$name]}"
    done
    ((EUID)) || set -- setpriv --reuid=hpcreport --regid="$(id -g hpcreport)" --init-groups -- "$@"
    exec "$@"
}
