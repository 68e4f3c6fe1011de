package inspect_test

import (
	"context"
	"encoding/json"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor"
	"github.com/executor/executor/inspect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func hang(ctx context.Context) { <-ctx.Done() }

// watched returns a pool whose watchdog's limit is a minute, and a Keyed on it.
func watched(t *testing.T, name string, workers int) (*executor.Pool, *executor.Keyed[string]) {
	p, err := executor.NewFixed(workers, executor.WithName(name),
		executor.WithWatchdog(time.Minute), executor.WithFailureHandler(func(executor.Task, error) {}))
	require.NoError(t, err)
	t.Cleanup(func() {
		p.ShutdownNow()
		p.Close()
	})
	keyed, err := executor.NewKeyed[string](p, 100)
	require.NoError(t, err)
	return p, keyed
}

func request(t *testing.T, method, target string, pools ...executor.Executor) *httptest.ResponseRecorder {
	h, err := inspect.Handler(pools...)
	require.NoError(t, err)
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

type answer struct {
	Pools []struct {
		Name    string
		Stats   executor.Stats
		Count   int `json:"running_count"`
		Stuck   int `json:"stuck_count"`
		Running []struct {
			Name, Key string
			Worker    int
			Age       time.Duration
			Stuck     *struct {
				SubmittedAt string `json:"submitted_at"`
				Stack       string
			}
		}
		Keys []executor.KeyLoad `json:"busiest_keys"`
	}
}

// both returns the page and the JSON.
func both(t *testing.T, pools ...executor.Executor) (page string, a answer) {
	w := request(t, http.MethodGet, "/any/path?format=json", pools...)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &a))
	w = request(t, http.MethodGet, "/", pools...)
	assert.Equal(t, "text/html; charset=utf-8", w.Header().Get("Content-Type"))
	require.Contains(t, w.Body.String(), "</html>", "the page is whole")
	return w.Body.String(), a
}

func TestItShowsFiguresTasksKeysAndStacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, keyed := watched(t, "mail", 4)
		idle, _ := watched(t, "idle", 1)
		for range 3 {
			require.NoError(t, keyed.Execute(t.Context(), "acme", hang, executor.TaskName("send")))
		}
		time.Sleep(time.Hour)
		require.NoError(t, p.Execute(t.Context(), hang))
		time.Sleep(1234567 * time.Microsecond)

		page, a := both(t, p, idle)
		require.Len(t, a.Pools, 2)
		mail := a.Pools[0]
		assert.Equal(t, p.Stats(), mail.Stats)
		assert.Equal(t, []executor.KeyLoad{{Key: "acme", Running: 1, Waiting: 2}}, mail.Keys)
		require.Len(t, mail.Running, 2)
		old := mail.Running[0]
		assert.Equal(t, []any{"send", "acme", 1, time.Hour + 1234567*time.Microsecond}, []any{old.Name, old.Key, old.Worker, old.Age})
		assert.Contains(t, old.Stuck.SubmittedAt, "inspect_test.go:")
		assert.Contains(t, old.Stuck.Stack, "inspect_test.hang")
		assert.Nil(t, mail.Running[1].Stuck)
		assert.Empty(t, a.Pools[1].Running)

		assert.Regexp(t, `(?s)mail.*active</dt><dd>2<.*Running: 2.*>1h0m1s<td>send <b>stuck.*>1.23s<.*unnamed.*`+
			`Busiest keys.*acme.*Stuck: 1.*inspect_test.go:.*inspect_test.hang.*idle.*Running: 0`, page)
	})
}

func TestNamesStayText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const name = `<i class="x">{{.}} & 'q'`
		p, keyed := watched(t, name, 1)
		require.NoError(t, keyed.Execute(t.Context(), name, hang, executor.TaskName(name)))
		time.Sleep(time.Hour)
		page, a := both(t, p)
		assert.NotContains(t, page, "<i ")
		assert.Equal(t, 5, strings.Count(html.UnescapeString(page), name), "the pool, and the task and the key twice each")
		assert.Equal(t, []string{name, name, name}, []string{a.Pools[0].Name, a.Pools[0].Running[0].Name, a.Pools[0].Keys[0].Key})
	})
}

func TestALargePoolIsCutShortAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, keyed := watched(t, "large", 150)
		for i := range 150 {
			require.NoError(t, keyed.Execute(t.Context(), strings.Repeat("k", i), hang))
		}
		time.Sleep(time.Hour)
		page, a := both(t, p)
		large := a.Pools[0]
		assert.Equal(t, []int{150, 150, 100, 10}, []int{large.Count, large.Stuck, len(large.Running), len(large.Keys)})
		assert.Contains(t, page, "the oldest 100 are shown")
	})
}

func TestBadRequestsAndArguments(t *testing.T) {
	assert.Equal(t, http.StatusMethodNotAllowed, request(t, http.MethodPost, "/").Code)
	assert.Equal(t, http.StatusBadRequest, request(t, http.MethodGet, "/?format=xml").Code)
	assert.Contains(t, request(t, http.MethodGet, "/").Body.String(), "no pools")
	for _, e := range []executor.Executor{nil, (*executor.Pool)(nil)} {
		_, err := inspect.Handler(e)
		assert.EqualError(t, err, "inspect: pool 1 of 1 is nil")
	}
}
