"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const stacks = all(".stack").map((element) => ({ element, text: element.textContent.toLowerCase() }));

function search() {
	const wanted = one("#search").value.trim().toLowerCase();
	const found = stacks.filter(({ element, text }) => !(element.hidden = !text.includes(wanted)));
	for (const section of all("section")) section.hidden = !section.querySelector(".stack:not([hidden])");
	for (const line of all(".match")) line.classList.remove("match");
	for (const { element } of wanted ? found.slice(0, 20) : []) {
		element.open = true;
		for (const line of all("li", element))
			line.classList.toggle("match", line.textContent.toLowerCase().includes(wanted));
	}
	one("#matches").textContent = wanted ? `${found.length} of ${stacks.length} stacks` : "";
}

function showStack(anchor) {
	let stack = document.getElementById(anchor);
	while (stack && !stack.matches(".stack")) stack = stack.nextElementSibling;
	if (!stack) return;
	one("#search").value = "";
	search();
	for (const other of all(".chosen")) other.classList.remove("chosen");
	stack.classList.add("chosen");
	stack.open = true;
	stack.scrollIntoView();
}

function widen(flame) {
	for (const other of all(".wide")) other.classList.remove("wide", "above");
	for (let outer = flame; outer; outer = outer.parentElement.closest(".flame")) {
		outer.classList.add("wide");
		outer.classList.toggle("above", outer !== flame);
	}
}

function switchTheme() {
	const root = document.documentElement;
	root.className = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
}

addEventListener("click", ({ target }) => {
	const link = target.closest("a[href^='#']");
	if (link) showStack(link.getAttribute("href").slice(1));
	if (target.closest(".flame > b")) widen(target.closest(".flame"));
});
one("#search").addEventListener("input", search);
one("#theme").addEventListener("click", switchTheme);
one("#open").addEventListener("click", () => stacks.forEach(({ element }) => (element.open = true)));
one("#close").addEventListener("click", () => stacks.forEach(({ element }) => (element.open = false)));
showStack(location.hash.slice(1));
