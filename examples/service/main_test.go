package main

import (
	"context"
	"errors"
	"io"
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
	"github.com/executor/executor/examples/internal/proctest"
	"github.com/executor/executor/internal/load"
)

func TestMain(m *testing.M) {
	proctest.Main(main)
	goleak.VerifyTestMain(m)
}

// openShop returns a shop with one worker and room for one more order, each of which takes a second.
func openShop(t *testing.T, auditTo io.Writer, onError func()) *shop {
	audit, err := newAuditLog(auditTo, onError)
	require.NoError(t, err)
	s, err := newShop(config{workers: 1, queue: 1, work: time.Second, deadline: time.Hour}, audit)
	require.NoError(t, err)
	return s
}

func closeShop(t *testing.T, s *shop) error {
	require.NoError(t, s.pool.Close())
	return s.audit.drain(t.Context())
}

func post(ctx context.Context, s *shop, item string) *httptest.ResponseRecorder {
	return postAs(ctx, s, "", item)
}

func postAs(ctx context.Context, s *shop, tenant, item string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/orders", strings.NewReader(item))
	r.Header.Set("Tenant", tenant)
	s.ServeHTTP(w, r)
	return w
}

func TestAClientThatHangsUpInTheQueueMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var audit strings.Builder
		s := openShop(t, &audit, t.Fail)
		impatient, hangUp := context.WithCancel(t.Context())
		go post(t.Context(), s, "first")
		synctest.Wait()
		go post(impatient, s, "abandoned")
		synctest.Wait()

		refused := post(t.Context(), s, "refused")
		assert.Equal(t, http.StatusServiceUnavailable, refused.Code)
		assert.Equal(t, "1", refused.Header().Get("Retry-After"))

		hangUp()
		synctest.Wait()
		assert.Equal(t, "order 2 placed\n", post(t.Context(), s, "two\nlines").Body.String())
		require.NoError(t, closeShop(t, s))
		assert.Equal(t, `{"order":1,"item":"first"}`+"\n"+`{"order":2,"item":"two\nlines"}`+"\n", audit.String())
	})
}

func TestAClientThatHangsUpBehindAFullAuditLogIsAudited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		s := openShop(t, w, t.Fail)
		for range 1 + auditBacklog {
			require.Equal(t, http.StatusOK, post(t.Context(), s, "filler").Code)
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.NotEqual(t, http.StatusOK, post(impatient, s, "last").Code)
		synctest.Wait()

		go func() { w.CloseWithError(closeShop(t, s)) }()
		audit, err := io.ReadAll(r)
		require.NoError(t, err)
		assert.Equal(t, 1, strings.Count(string(audit), `"last"`))
	})
}

func TestAFailedAuditWriteIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		require.NoError(t, r.Close())
		noticed := false
		s := openShop(t, w, func() { noticed = true })
		post(t.Context(), s, "a teapot")
		require.ErrorIs(t, closeShop(t, s), io.ErrClosedPipe)
		assert.True(t, noticed)
	})
}

func TestAnOversizedOrderIsRefused(t *testing.T) {
	s := openShop(t, io.Discard, t.Fail)
	w := post(t.Context(), s, strings.Repeat("x", maxItemBytes+1))
	assert.Equal(t, http.StatusBadRequest, w.Code)
	assert.Contains(t, w.Body.String(), "too large")
	assert.Equal(t, http.StatusBadRequest, postAs(t.Context(), s, strings.Repeat("x", maxTenantBytes+1), "a teapot").Code)
	require.NoError(t, closeShop(t, s))
}

func TestAFloodingTenantIsRefusedAndTheOthersAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config{workers: 10, queue: 1000, work: 100 * time.Millisecond, deadline: 500 * time.Millisecond}
		audit, err := newAuditLog(io.Discard, t.Fail)
		require.NoError(t, err)
		s, err := newShop(c, audit)
		require.NoError(t, err)
		tenant := func(name string, busy float64) load.Source {
			return load.Source{To: 30 * time.Second, Busy: busy, Calls: 1, RunTimes: load.Fixed(c.work), Deadline: time.Second,
				Serve: func(ctx context.Context, _ []load.Call) error {
					w := postAs(ctx, s, name, "a teapot")
					if w.Code == http.StatusOK {
						return nil
					}
					assert.Equal(t, http.StatusServiceUnavailable, w.Code)
					assert.Regexp(t, `^[1-9]\d*$`, w.Header().Get("Retry-After"))
					return errors.New(w.Body.String())
				}}
		}
		results := load.Run(1, tenant("flood", 27), tenant("quiet", 3))
		flood, quiet := results[0], results[1]
		assert.GreaterOrEqual(t, quiet.Share(quiet.Served), 0.99)
		assert.GreaterOrEqual(t, flood.Goodput+quiet.Goodput, 0.95*float64(c.workers))
		assert.Greater(t, flood.Share(flood.Refused), 0.7)
		require.NoError(t, closeShop(t, s))
	})
}

func TestRetryAfterIsRoundedUp(t *testing.T) {
	assert.Equal(t, "3", retryAfter(&executor.OverloadError{RetryAfter: 2100 * time.Millisecond}))
	assert.Equal(t, "1", retryAfter(&executor.OverloadError{}))
}
