/** From the text of a single-file component to a component and its CSS. */

import * as Vue from "vue";
import { babelParse, compileScript, compileStyle, compileTemplate, parse, type SFCDescriptor } from "vue/compiler-sfc";

const ID = "data-v-renderer";
const COMPONENT = "__component";
const filename = "renderer.vue";
const TEMPLATE = { transformAssetUrls: false, compilerOptions: { hoistStatic: false } };

export function compile(source: string): { component: Vue.Component; css: string } {
  const { descriptor, errors } = parse(source, { filename, sourceMap: false });
  refuse(errors);
  const { template, script, scriptSetup, styles } = descriptor;
  for (const block of [template, script, scriptSetup, ...styles]) {
    if (block?.src) throw new Error(`<${block.type} src> is not supported. Put the text in the file.`);
    if (block?.lang && !["html", "js", "css"].includes(block.lang)) {
      throw new Error(`<${block.type} lang="${block.lang}"> is not supported. Write plain HTML, JavaScript and CSS.`);
    }
  }
  const own = script || scriptSetup ? evaluate(scriptOf(descriptor), COMPONENT) : {};
  const component = { ...own, mixins: [{ props: ["output"] }, ...(own.mixins ?? [])], __scopeId: ID };
  if (template && !scriptSetup) {
    const compiled = compileTemplate({ ...TEMPLATE, source: template.content, filename, id: ID, isProd: true });
    refuse(compiled.errors);
    component.render = evaluate(compiled.code, "render");
  }
  const sheets = styles.map(({ content, scoped }) =>
    compileStyle({ source: content, filename, id: ID, scoped, isProd: true }),
  );
  refuse(sheets.flatMap((sheet) => sheet.errors));
  return { component, css: sheets.map((sheet) => sheet.code).join("\n") };
}

function scriptOf(descriptor: SFCDescriptor): string {
  const options = { id: ID, isProd: true, inlineTemplate: true, genDefaultAs: COMPONENT, templateOptions: TEMPLATE };
  return compileScript(descriptor, { ...options, sourceMap: false }).content;
}

function refuse([error]: (string | (Error & { loc?: { start: { line: number } } }))[]): void {
  if (typeof error === "string") throw new Error(error);
  if (error) throw new Error(error.loc ? `Line ${error.loc.start.line}: ${error.message}` : error.message);
}

/** Runs a module as a function, since the frame may load none, and gives one of its names. */
function evaluate(code: string, name: string) {
  const imports: string[] = [];
  const statements: string[] = [];
  for (const node of babelParse(code, { sourceType: "module" }).program.body) {
    if (node.type !== "ImportDeclaration") {
      const statement = node.type === "ExportNamedDeclaration" ? node.declaration : node;
      if (statement) statements.push(code.slice(statement.start!, statement.end!));
      continue;
    }
    if (node.source.value !== "vue") throw new Error(`It imports "${node.source.value}". Only "vue" can be imported.`);
    for (const specifier of node.specifiers) {
      const imported = specifier.type === "ImportSpecifier" ? specifier.imported : null;
      const key = imported?.type === "Identifier" ? imported.name : imported?.value;
      if (key && !(key in Vue)) throw new Error(`"vue" has no export "${key}".`);
      imports.push(`const ${specifier.local.name} = __vue${key ? `.${key}` : ""}`);
    }
  }
  return new Function("__vue", ['"use strict"', ...imports, ...statements, `return ${name}`].join(";\n"))(Vue);
}
