// Works a page of p2b-report as a user would, and leaves what it saw in the title, in hexadecimal.
{
  const table = document.querySelector("table");
  const names = () => [...table.tBodies[0].rows].map(row => row.cells[1].textContent);
  const sortByName = () => (table.querySelectorAll("button")[1].click(), names());
  const painted = canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.filter((value, index) => index % 4 === 3 && value).length;
  const found = {
    images: document.images.length,
    paintedCells: [...document.querySelectorAll("canvas")].reduce((sum, canvas) => sum + painted(canvas), 0),
    byShare: names(),
    byName: sortByName(),
    byNameReversed: sortByName(),
  };
  document.title = [...new TextEncoder().encode(JSON.stringify(found))]
    .map(byte => byte.toString(16).padStart(2, "0")).join("");
}
