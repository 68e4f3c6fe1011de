package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	_ "github.com/executor/executor" // so that a change to it is not answered from the test cache
	"github.com/executor/executor/conformance/explore/instrument"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryFaultFitsTheSource(t *testing.T) {
	program, err := build(t.Context(), faults)
	require.NoError(t, err)
	program.Remove()
}

func TestPlant(t *testing.T) {
	const method = "package p\nfunc (t *T[K]) a() { x(1,\n\t2); y(); y() }\n"
	const plain = "package q\nfunc a() int { return x(1, 2) }\n"
	source := instrument.Source{Files: map[string][]byte{"p/p.go": []byte(method), "q/q.go": []byte(plain)}}

	planted, err := plant(source, []fault{{name: "m", fn: "T.a", old: "x(1, 2)", new: "z()"}, {name: "f", fn: "a", old: "1", new: "3"}})
	require.NoError(t, err)
	assert.Equal(t, "package p\nfunc (t *T[K]) a() {if "+instrument.IsPlanted("m")+" { z(); y(); y() ; return}; /*line :2:1*/ x(1,\n\t2); y(); y() }\n",
		string(planted.Files["p/p.go"]))
	assert.Equal(t, "package q\nfunc a() int {if "+instrument.IsPlanted("f")+" { return x(3, 2) }; /*line :2:1*/ return x(1, 2) }\n",
		string(planted.Files["q/q.go"]))
	assert.Equal(t, method, string(source.Files["p/p.go"]))

	_, err = plant(source, []fault{{fn: "T.a", old: "y()"}})
	assert.ErrorContains(t, err, "2 times")
	_, err = plant(source, []fault{{fn: "a", old: "y()"}})
	assert.ErrorContains(t, err, "0 times")
	_, err = plant(source, []fault{{fn: "U.a", old: "x(1, 2)"}})
	assert.ErrorContains(t, err, "0 times")
}
