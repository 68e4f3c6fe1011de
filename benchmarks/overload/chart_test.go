package overload

import (
	"encoding/xml"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/load"
)

// strokes are in the order of the curves. Their dashes keep apart the curves that coincide.
var strokes = []string{
	`stroke="#2f7fc1" stroke-width="4"`,
	`stroke="#1a7f37" stroke-width="2" stroke-dasharray="7 4"`,
	`stroke="#8250df" stroke-width="2" stroke-dasharray="2 3"`,
	`stroke="#8250df" stroke-width="2"`,
	`stroke="#8c959f" stroke-width="4"`,
	`stroke="#cf222e" stroke-width="2" stroke-dasharray="7 4"`,
	`stroke="#d9822b" stroke-width="2" stroke-dasharray="2 3"`,
}

const chartTop, panelWidth, panelHeight = 96, 270, 230

// chart draws goodput and latency against load, on its own white ground so that it suits dark pages too.
func chart(curves []curve) string {
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="880" height="380" viewBox="0 0 880 380" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="20" y="30" font-size="17" font-weight="bold">Requests served within their deadline, as load passes capacity</text>
<text x="20" y="50" fill="#59636e">%d workers; a request makes %d calls of %d ms and has %d ms; Poisson arrivals in simulated time</text>
`, workers, calls, runTime.Milliseconds(), deadline.Milliseconds())
	svg += panel(60, "Goodput, % of capacity", 100, curves, func(r load.Result) (float64, bool) {
		return 100 * r.Goodput / workers, true
	})
	svg += panel(400, "Median latency of those served, ms", 500, curves, func(r load.Result) (float64, bool) {
		return float64(r.Median.Milliseconds()), r.Goodput >= workers/100.0
	})
	for i, c := range curves {
		y := chartTop + 8 + 24*i
		svg += fmt.Sprintf("<path d=\"M696 %dh30\" %s/>\n<text x=\"734\" y=\"%d\">%s</text>\n", y, strokes[i], y+4, html.EscapeString(c.name))
	}
	return svg + `<text x="696" y="300" fill="#59636e">No latency is drawn where</text>
<text x="696" y="316" fill="#59636e">goodput is under 1%.</text>
</svg>
`
}

// panel draws one figure of each curve against a logarithmic axis of load.
func panel(left float64, title string, top float64, curves []curve, figure func(load.Result) (float64, bool)) string {
	x := func(times float64) float64 {
		return left + panelWidth*math.Log(times/loads[0])/math.Log(loads[len(loads)-1]/loads[0])
	}
	y := func(value float64) float64 { return chartTop + panelHeight*(1-value/top) }
	svg := fmt.Sprintf(`<text x="%g" y="%d" font-size="13" font-weight="bold">%s</text>
<text x="%g" y="%.1f" text-anchor="middle" fill="#59636e">load, as a multiple of capacity</text>
`, left, chartTop-14, title, left+panelWidth/2, y(0)+38)
	for value := 0.0; value <= top; value += top / 5 {
		svg += fmt.Sprintf(`<path d="M%g %.1fh%d" stroke="#d8dee4"/><text x="%g" y="%.1f" text-anchor="end">%g</text>
`, left, y(value), panelWidth, left-8, y(value)+4, value)
	}
	for _, times := range loads {
		svg += fmt.Sprintf("<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\">%g</text>\n", x(times), y(0)+18, times)
	}
	for _, i := range []int{4, 5, 6, 3, 0, 1, 2} { // solid lines go beneath the dashed ones that they meet
		var points []string
		for j, r := range curves[i].results {
			if value, ok := figure(r); ok {
				points = append(points, fmt.Sprintf("%.1f,%.1f", x(loads[j]), y(value)))
			}
		}
		svg += fmt.Sprintf("<polyline points=%q fill=\"none\" stroke-linejoin=\"round\" %s/>\n", strings.Join(points, " "), strokes[i])
	}
	return svg
}

func TestChartPlacesEachResult(t *testing.T) {
	full := slices.Repeat([]load.Result{{Goodput: workers, Median: deadline / 2}}, len(loads))
	var svg struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart(slices.Repeat([]curve{{"a<b", full}}, len(strokes)))), &svg))
	require.Len(t, svg.Lines, 2*len(strokes))
	assert.Regexp(t, `^60.0,96.0 .* 330.0,96.0$`, svg.Lines[0].Points)
	assert.Regexp(t, `^400.0,211.0 .* 670.0,211.0$`, svg.Lines[len(strokes)].Points)
}
