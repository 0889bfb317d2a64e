// Command tidemark keeps business data in step across databases.
package main

import (
	"os"
	"os/signal"
	"syscall"

	"example.com/tidemark/internal/cli"
)

func main() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr, signals))
}
