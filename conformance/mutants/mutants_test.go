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
	source, err := instrument.Load(t.Context())
	require.NoError(t, err)
	for _, f := range faults {
		_, err := f.plant(source)
		assert.NoError(t, err, f.name)
	}
}

func TestPlant(t *testing.T) {
	const text = "package p\nfunc a() { x(1,\n\t2); y(); y() }\nfunc b() { x(1, 2) }\n"
	source := instrument.Source{Files: map[string][]byte{"p.go": []byte(text)}}

	mutant, err := fault{dir: ".", fn: "a", old: "x(1, 2)", new: "z()"}.plant(source)
	require.NoError(t, err)
	assert.Equal(t, "package p\nfunc a() { z(); y(); y() }\nfunc b() { x(1, 2) }\n", string(mutant.Files["p.go"]))
	assert.Equal(t, text, string(source.Files["p.go"]))

	_, err = fault{dir: ".", fn: "a", old: "y()"}.plant(source)
	assert.ErrorContains(t, err, "2 times")
	_, err = fault{dir: ".", fn: "b", old: "y()"}.plant(source)
	assert.ErrorContains(t, err, "0 times")
	_, err = fault{dir: "q", fn: "a", old: "x(1, 2)"}.plant(source)
	assert.ErrorContains(t, err, "0 times")
}
