#!/bin/sh
# Leaves the files that Argo's executor leaves and waits for what it waits for. It never calls the API server.
shared=/var/run/argo

case $1 in
init)
  cp /argo-bin/argoexec $shared/argoexec
  printf %s "$ARGO_TEMPLATE" >$shared/template
  ;;
wait)
  trap 'exit 0' TERM
  for name in $WAIT_FOR; do
    until [ -e "$shared/ctr/$name/exitcode" ]; do sleep 1; done
  done
  ;;
emissary)
  shift 2
  mkdir -p "$shared/ctr/$ARGO_CONTAINER_NAME"
  "$@" &
  trap 'kill $!' TERM
  wait $!
  code=$?
  printf %s $code >"$shared/ctr/$ARGO_CONTAINER_NAME/exitcode"
  exit $code
  ;;
esac
