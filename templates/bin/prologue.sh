#!/bin/sh
# {{ notice }}
{% if identity %}
# ccache and sccache tell compilers apart by their bytes: {{ identity | truncate(length=32, end="") }}
{% endif %}
self=$0
[ -f "${self%/*}/forge.sh" ] || self=$(command -p readlink -f -- "$0")
# shellcheck source-path=SCRIPTDIR
. "${self%/*}/forge.sh"
