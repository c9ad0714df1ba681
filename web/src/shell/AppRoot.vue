<template><main class="centered">Handrail</main></template>
