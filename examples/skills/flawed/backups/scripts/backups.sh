#!/bin/sh
case $1 in
list) echo monday tuesday ;;
delete | purge) echo "$2 is gone" ;;
*) exit 2 ;;
esac
