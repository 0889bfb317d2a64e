package testdb

import (
	"math/rand/v2"
	"net"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server is halted.
const (
	firstPort = 12000
	portCount = 20000
)

func listenOnFreePort() (l net.Listener, port int, err error) {
	for range 100 {
		port = firstPort + rand.IntN(portCount)
		if l, err = net.Listen("tcp", address(port)); err == nil {
			break
		}
	}
	return l, port, err
}

// onFreePort calls start with a port that was free a moment ago, and again with
// another if it fails, since some other process may have been quicker.
func onFreePort(start func(port int) error) error {
	for attempt := 1; ; attempt++ {
		l, port, err := listenOnFreePort()
		if err != nil {
			return err
		}
		_ = l.Close()
		if err = start(port); err == nil || attempt == 3 {
			return err
		}
	}
}
