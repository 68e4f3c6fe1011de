// Package inspect shows what a program's pools are doing, as a web page and as JSON.
//
// The page has task names, keys and stacks, and the handler checks no credentials. Serve it where you
// would serve net/http/pprof, such as on a loopback address. The package registers nothing by itself.
package inspect

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/executor/executor"
)

// These keep a page readable however large the pool.
const (
	mostTasks = 100
	mostKeys  = 10
)

// Handler returns a handler that shows each pool's figures, its 100 oldest running tasks, its 10 busiest
// keys, and the stacks that [executor.WithWatchdog] has taken of tasks that are still running. It changes
// nothing, and serves GET and HEAD at any path. With the query "format=json" it answers in JSON, where
// times are in nanoseconds.
func Handler(pools ...executor.Executor) (http.Handler, error) {
	for i, e := range pools {
		if v := reflect.ValueOf(e); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return nil, fmt.Errorf("inspect: pool %d of %d is nil", i+1, len(pools))
		}
	}
	page, err := template.New("page").Funcs(template.FuncMap{"brief": brief, "words": words}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	return &handler{slices.Clone(pools), page}, nil
}

//go:embed page.html
var pageSource string

type handler struct {
	pools []executor.Executor
	page  *template.Template
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "inspect: this page is read-only", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Writing fails only if the client has gone.
	switch format := r.URL.Query().Get("format"); format {
	case "":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		_ = h.page.Execute(w, h.snapshot())
	case "json":
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(h.snapshot())
	default:
		http.Error(w, fmt.Sprintf(`inspect: format is %q, want "json" or none`, format), http.StatusBadRequest)
	}
}

// snapshot is what both formats show.
type snapshot struct {
	Time  time.Time `json:"time"`
	Pools []pool    `json:"pools"`
}

type pool struct {
	Name         string         `json:"name"`
	Stats        executor.Stats `json:"stats"`
	RunningCount int            `json:"running_count"`
	StuckCount   int            `json:"stuck_count"`
	Running      []task         `json:"running"`
	Keys         []key          `json:"busiest_keys"`
}

type task struct {
	Name   string        `json:"name"`
	Key    string        `json:"key"`
	Worker int           `json:"worker"`
	Age    time.Duration `json:"age"`
	Stuck  *stuck        `json:"stuck,omitempty"`
}

type stuck struct {
	Age         time.Duration `json:"age"`
	SubmittedAt string        `json:"submitted_at"`
	Stack       string        `json:"stack"`
}

type key struct {
	Key     string `json:"key"`
	Running int    `json:"running"`
	Waiting int    `json:"waiting"`
}

func (h *handler) snapshot() snapshot {
	s := snapshot{Time: time.Now(), Pools: []pool{}}
	for _, e := range h.pools {
		s.Pools = append(s.Pools, describe(e))
	}
	return s
}

func describe(e executor.Executor) pool {
	running := e.Running()
	p := pool{Name: e.Name(), Stats: e.Stats(), RunningCount: len(running), Running: []task{}, Keys: []key{}}
	for i, t := range running {
		if t.Stuck != nil {
			p.StuckCount++
		}
		if i >= mostTasks {
			continue
		}
		p.Running = append(p.Running, task{Name: t.Name, Key: t.Key, Worker: t.Worker, Age: t.Age})
		if t.Stuck != nil {
			p.Running[i].Stuck = &stuck{t.Stuck.Age, t.Stuck.SubmittedAt, string(t.Stuck.Stack)}
		}
	}
	for _, load := range executor.BusiestKeys(e, mostKeys) {
		p.Keys = append(p.Keys, key(load))
	}
	return p
}

// brief rounds d to three digits, or to whole seconds.
func brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}

// words turns a figure's JSON name into a label.
func words(name string) string {
	return strings.NewReplacer("_task_count", "", "task_count", "tasks", "deadline_count", "deadlines", "_count", "", "_", " ").Replace(name)
}
