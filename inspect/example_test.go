package inspect_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/executor/executor"
	"github.com/executor/executor/inspect"
)

func ExampleHandler() {
	pool, err := executor.NewFixed(4, executor.WithName("mail"))
	if err != nil {
		log.Fatal(err)
	}
	page, err := inspect.Handler(pool)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	debug := http.NewServeMux() // serve this on a loopback address, apart from the public routes
	debug.Handle("/debug/pools", page)

	answer := httptest.NewRecorder()
	debug.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/debug/pools?format=json", nil))
	fmt.Println(answer.Code, answer.Header().Get("Content-Type"))
	// Output: 200 application/json
}
