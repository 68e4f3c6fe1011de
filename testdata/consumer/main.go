// Consumer is a program outside the module. It imports every public package, so that a third-party
// import in any of them shows.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	_ "github.com/executor/executor/queue/queuetest"
	"github.com/executor/executor/reject"
)

func main() {
	pool, err := executor.New(1, 2, queue.NewArray[executor.Task](4),
		executor.WithPolicy(reject.Block()), executor.WithFactory(factory.LockOSThread()))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	answer, err := executor.Submit(ctx, pool, func(context.Context) (int, error) { return 6 * 7, nil })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Get(ctx))
	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
}
