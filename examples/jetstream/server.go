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
	s, err := serveFrom(dir, server.RANDOM_PORT)
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s.ClientURL(), func() {
		stopServer(s)
		warn("removing the server's data", os.RemoveAll(dir))
	}, nil
}

func serveFrom(dir string, port int) (*server.Server, error) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: dir, NoSigs: true})
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(30 * time.Second) {
		stopServer(s)
		return nil, errors.New("the embedded server did not start")
	}
	return s, nil
}

func stopServer(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}
