package main

import (
	"errors"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// startServer runs a NATS server in this process, on a free loopback port. stop deletes its data.
func startServer() (url string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "jetstream-example-")
	if err != nil {
		return "", nil, err
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true,
	})
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	stop = func() {
		s.Shutdown()
		s.WaitForShutdown()
		warn("removing the server's data", os.RemoveAll(dir))
	}
	s.Start()
	if !s.ReadyForConnections(30 * time.Second) {
		stop()
		return "", nil, errors.New("the embedded server did not start")
	}
	return s.ClientURL(), stop, nil
}
