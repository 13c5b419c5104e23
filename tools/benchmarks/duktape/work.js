// A mix of what scripts do: objects, closures, strings, patterns, sorting, JSON and compiling.
var state;

function random(limit) {
    state = state * 16807 % 2147483647;
    return state % limit;
}

function word() {
    var text = "";
    for (var left = 2 + random(6); left > 0; left--)
        text += String.fromCharCode(97 + random(9));
    return text;
}

function Tree(key) {
    this.key = key;
    this.left = this.right = null;
}

Tree.prototype.insert = function (key) {
    var side = key < this.key ? "left" : "right";
    if (this[side])
        this[side].insert(key);
    else
        this[side] = new Tree(key);
};

Tree.prototype.height = function () {
    return 1 + Math.max(this.left ? this.left.height() : 0, this.right ? this.right.height() : 0);
};

function trees() {
    var tree = new Tree(5000);
    for (var i = 0; i < 400; i++)
        tree.insert(random(10000));
    return tree.height();
}

function texts() {
    var words = [], counts = {};
    for (var i = 0; i < 600; i++)
        words.push(word());
    var text = words.join(" ").replace(/\b([a-c])(\w+)/g, function (all, first, rest) {
        return first.toUpperCase() + rest;
    });
    text.split(/\s+/).forEach(function (each) {
        counts[each.slice(0, 3)] = (counts[each.slice(0, 3)] || 0) + 1;
    });
    return Object.keys(counts).sort(function (a, b) {
        return counts[b] - counts[a] || (a < b ? -1 : 1);
    }).indexOf("ddd");
}

function documents() {
    var rows = [];
    for (var i = 0; i < 150; i++)
        rows.push({id: i, name: word(), tags: [word(), word()], open: random(2) === 1});
    return JSON.parse(JSON.stringify(rows)).filter(function (row) {
        return row.open;
    }).map(function (row) {
        return row.tags.concat(row.name).join("").length;
    }).reduce(function (sum, length) {
        return sum + length;
    }, 0);
}

function distance(a, b) {
    var row = [];
    for (var j = 0; j <= b.length; j++)
        row[j] = j;
    for (var i = 1; i <= a.length; i++) {
        var diagonal = row[0]++;
        for (j = 1; j <= b.length; j++) {
            var best = Math.min(row[j] + 1, row[j - 1] + 1, diagonal + (a[i - 1] !== b[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b.length];
}

function expression(depth) {
    if (!depth)
        return random(2) ? "x" : String(random(100));
    return "(" + expression(depth - 1) + "+-^&|"[random(5)] + expression(depth - 1) + ")";
}

function main(seed, rounds) {
    state = seed;
    var sum = 0;
    for (var round = 0; round < rounds; round++) {
        sum += trees() + texts() + documents();
        for (var i = 0; i < 100; i++)
            sum += distance(word(), word());
        for (i = 0; i < 10; i++)
            sum += new Function("x", "return " + expression(6))(round) & 255;
    }
    return sum;
}
