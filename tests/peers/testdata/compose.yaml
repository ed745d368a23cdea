# What Inspect writes for a task that has no Compose file, with the benchmark's image.
services:
  default:
    image: localhost/peers:1
    x-local: true
    command: tail -f /dev/null
    init: true
    network_mode: none
    stop_grace_period: 1s
